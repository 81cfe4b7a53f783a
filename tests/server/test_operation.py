"""Stopping, TLS, settings, metrics, logs and the kernel cache."""

import gc
import json
import os
import signal
import socket
import ssl
import stat
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.request import HTTPSHandler, ProxyHandler, build_opener

import numpy as np
import pytest
from numba.core.registry import CPUDispatcher

from eigenframe.client import Client, InvalidInput, ServerError, Tls, Unavailable
from eigenframe.contract.analyses.normals import OUTPUTS
from eigenframe.contract.options import BOXES
from eigenframe.server import clouds
from eigenframe.server.lifecycle import Server
from eigenframe.server.settings import Settings
from support.servers import capped_server, metric, running_server, until
from support.shapes import sphere


def test_sigterm_finishes_calls_in_flight_and_exits_0(cli, rng):
    with running_server("--metrics=127.0.0.1:0") as (address, process), Client(address) as client:
        assert cli("health", "--server", address).stdout == "SERVING\n"
        with ThreadPoolExecutor() as callers:
            go_on = Future()

            def blocks():
                yield np.eye(3)
                yield go_on.result()

            fitting = callers.submit(client.fit, blocks())
            until(lambda: metric(process, "open_calls"))
            process.send_signal(signal.SIGTERM)
            until(lambda: not client.is_serving())
            assert cli("health", "--server", address, status=1).stdout == "NOT_SERVING\n"
            with pytest.raises(Unavailable, match="shutting down"):
                client.axes(np.eye(3))
            go_on.set_result(np.eye(3))
            assert fitting.result().count == 6
        assert process.wait(30) == 0
    assert "no server answers" in cli("health", "--server", address, status=1).stderr


@pytest.mark.parametrize("mutual", [False, True])
def test_tls(cli, pems, mutual):
    flags = ["--tls-cert", pems["server"], "--tls-key", pems["server-key"]]
    known = Tls(ca=pems["ca"], cert=pems["client"], key=pems["client-key"])
    refused = [None, Tls(ca=pems["other"])]
    if mutual:
        flags += ["--tls-client-ca", pems["ca"]]
        refused += [
            Tls(ca=pems["ca"]),
            Tls(ca=pems["ca"], cert=pems["stranger"], key=pems["stranger-key"]),
        ]

    def call(tls):
        with Client(address, tls=tls) as client:
            return client.axes(np.eye(3))

    with running_server(*flags) as (address, _), ThreadPoolExecutor(4) as callers:
        assert call(known if mutual else Tls(ca=pems["ca"])).rank == 2
        for attempt in [callers.submit(call, tls) for tls in refused]:
            with pytest.raises(Unavailable, match="TLS"):
                attempt.result()
        identity = ["--client-cert", known.cert, "--client-key", known.key]
        cli("health", "--server", address, "--server-ca", known.ca, *identity)


def test_silent_connections_stop_neither_scrapes_nor_the_exit(pems):
    flags = [
        "--tls-cert",
        pems["server"],
        "--tls-key",
        pems["server-key"],
        "--tls-client-ca",
        pems["ca"],
    ]
    tls = ssl.create_default_context(cafile=pems["ca"])
    with capped_server(*flags) as (address, process), ExitStack() as silent:
        for place in [process.started["metrics"]] * 20 + [address]:
            host, port = place.split(":")
            silent.enter_context(socket.create_connection((host, int(port))))

        def scrape():
            opener = build_opener(ProxyHandler({}), HTTPSHandler(context=tls))
            return opener.open(f"https://{process.started['metrics']}/metrics", timeout=8).read()

        with pytest.raises(OSError):  # noqa: PT011 (which one depends on the version of TLS)
            scrape()
        tls.load_cert_chain(pems["client"], pems["client-key"])
        assert b"eigenframe_open_calls" in scrape()
        process.send_signal(signal.SIGTERM)
        assert process.wait(8) == 0
    assert all(json.loads(line)["level"] == "info" for line in process.log if line.startswith("{"))
    assert not any("Traceback" in line for line in process.log)


def test_bad_settings_are_named_before_anything_listens(cli, pems):
    for flags, cause in [
        (["--listen", "0.0.0.0:0"], "--allow-unauthenticated"),
        (["--metrics", "0.0.0.0:0"], "--allow-unauthenticated"),
        (["--tls-cert", pems["server"]], "--tls-key"),
        (["--tls-cert", pems["server"], "--tls-key", pems["client-key"]], "key"),
        (["--max-points", "many"], "EIGENFRAME_MAX_POINTS"),
    ]:
        assert cause in cli("serve", "--listen", "127.0.0.1:0", *flags, status=1).stderr


def test_a_unix_socket_is_closed_to_other_users(tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "socket"
    with running_server(listen=f"unix:{path}", umask=0):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_variables_metrics_and_logs(cli, rng):
    env = os.environ | {"EIGENFRAME_LOG_LEVEL": "DEBUG", "EIGENFRAME_MAX_K": "7"}
    env |= {"EIGENFRAME_MAX_POINTS": "1", "EIGENFRAME_METRICS": "127.0.0.1:0"}
    with running_server("--max-points=99999", env=env) as (address, process), Client(address) as ef:
        info = json.loads(cli("health", "--json", "--server", address).stdout)
        assert (info["max_k"], info["max_points"]) == (7, 99999)
        ef.axes(sphere(rng, 300))
        with pytest.raises(InvalidInput):
            ef.axes(np.zeros((5, 3)))
        assert len(list(ef.stream([sphere(rng, 50)] * 3, axes=True))) == 3
        assert metric(process, "calls_total", method="Axes") == 2
        assert metric(process, "errors_total", method="Axes", code="INVALID_ARGUMENT") == 1
        assert metric(process, "points_total") == 450
        assert metric(process, "latency_seconds_count") == 5
        assert (metric(process, "frames_total"), metric(process, "dropped_frames_total")) == (3, 0)
    codes = [entry["code"] for entry in map(json.loads, process.log) if "code" in entry]
    assert codes == ["OK", "INVALID_ARGUMENT", "OK", "OK", "OK"]


def test_a_fault_of_ours_reaches_the_log_and_not_the_caller(monkeypatch, caplog):
    monkeypatch.setattr(clouds, "analyse_each", lambda *_: Path("/secret/place").read_text())
    with Server(Settings(listen="127.0.0.1:0")) as server, Client(server.address) as client:
        with pytest.raises(ServerError) as caught:
            client.axes(np.eye(3))
        (frame,) = client.stream([np.eye(3)])
    assert "secret" not in f"{caught.value} {frame.error}"
    assert "/secret/place" in caplog.text


@pytest.mark.slow
def test_a_damaged_or_unwritable_kernel_cache_recovers(cli, tmp_path):
    np.save(tmp_path / "a.npy", np.eye(3))

    def compiles(cache):
        done = cli("fit", "a.npy", "--json", EIGENFRAME_CACHE_DIR=str(cache))
        assert json.loads(done.stdout)["explained_variance"] == pytest.approx([0.5, 0.5, 0])
        return "Compiling" in done.stderr

    assert compiles(tmp_path / "cache")
    for kernel in tmp_path.glob("cache/*/*"):
        os.truncate(kernel, kernel.stat().st_size // 2)
    assert compiles(tmp_path / "cache")
    assert not compiles(tmp_path / "cache")
    assert compiles(tmp_path / "a.npy/cache")


def test_with_one_of_two_replicas_killed_no_call_fails_and_a_stream_goes_on(rng):
    clouds = [sphere(rng, 3000 + index) for index in range(240)]
    with (
        running_server("--metrics=127.0.0.1:0") as (first, one),
        running_server("--metrics=127.0.0.1:0") as (second, other),
        Client([first, second]) as client,
        ThreadPoolExecutor(6) as callers,
    ):
        until(
            lambda: client.axes(clouds[0]) and all(metric(p, "calls_total") for p in (one, other))
        )
        stream = client.stream(clouds, axes=True)
        frames = [next(stream)]
        calls = [callers.submit(client.normals, cloud, k=200) for cloud in clouds]
        calls[20].result()
        (one if metric(one, "frames_total") else other).kill()
        frames += stream
        assert [call.result().count for call in calls] == [len(cloud) for cloud in clouds]
        assert [frame.axes.count for frame in frames] == [len(cloud) for cloud in clouds]


def test_a_warm_server_has_nothing_left_to_compile(rng):
    def compiled():
        return {(repr(d), len(d.overloads)) for d in gc.get_objects() if type(d) is CPUDispatcher}

    with Server(Settings(listen="127.0.0.1:0")) as server, Client(server.address) as ef:
        before = compiled()
        for points in (rng.random((40_000, 3), "f4"), np.repeat(sphere(rng, 900), 5, axis=0)):
            for search in ({}, {"k": 5}, {"radius": 0.05}, {"k": 9, "queries": points[:9]}):
                ef.normals(points, orient="consistent", outputs=list(OUTPUTS), **search)
            for box in BOXES:
                ef.segments(points, np.arange(len(points)) % 3, box=box)
                ef.axes(points * np.float32([1, 1e-6, 0]), box=box)
            for form in ("sample", "ndt", "vgicp"):
                ef.voxels(points, 0.1, form=form)
            ef.localizability(points)
            ef.reconstruct(model := ef.fit(points.T), ef.project(model, points.T).scores)
        assert compiled() == before
