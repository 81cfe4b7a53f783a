import re
from itertools import product

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from eigenframe.client import FileError
from eigenframe.formats.block_images import read_block_image, write_block_image
from eigenframe.formats.images import images_under, read_image, write_image
from eigenframe.formats.outputs import IMAGE_FORMATS
from eigenframe.samples import blocks, faces
from support import FIXTURES


def waves(height, width, channels, dtype=np.uint8):
    y, x, c = np.indices((height, width, channels))
    return np.rint((0.5 + 0.4 * np.sin(x / 9 + c) * np.cos(y / 13)) * np.iinfo(dtype).max).astype(
        dtype
    )


def test_iris_with_no_arguments(cli, tmp_path):
    assert "2.918498" in cli("iris").stdout
    pixels = np.asarray(Image.open(tmp_path / "iris.png").convert("RGB")).astype(int)
    for colour in [(31, 119, 180), (255, 127, 14), (44, 160, 44)]:
        assert (np.abs(pixels - (0.8 * np.array(colour) + 51)).max(axis=2) < 4).sum() > 500


@pytest.mark.parametrize(
    ("name", "first"), [("iris.csv", "2.918498"), ("iris_label_first.tsv", "2.220031")]
)
def test_iris_on_real_tables(cli, data, address, name, first):
    assert first in cli("iris", data / "tables" / name, "-o", "a.png", "--server", address).stdout


def test_blocks_of_a_photograph(ef, data):
    original = read_image(data / "images/chelsea.png")[:288, :448]
    image, shares = blocks.compress(ef, original, 32, 10)
    assert_allclose(shares, [0.7548, 0.7572, 0.7777], atol=1e-4)
    assert blocks.psnr(original, blocks.restore(ef, image)) >= 27.0


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(1, 1, 1), (20, 9, 3), (33, 70, 2), (150, 201, 4)])
def test_blocks_of_any_size_and_depth(embedded, tmp_path, shape, dtype):
    original = waves(*shape, dtype)
    write_block_image(tmp_path / "a.efb", blocks.compress(embedded, original, 32, 10)[0])
    restored = blocks.restore(embedded, read_block_image(tmp_path / "a.efb"))
    assert (restored.shape, restored.dtype) == (shape, dtype)
    assert blocks.psnr(original, restored) > 35
    if shape[2] % 2 == 0:
        assert_array_equal(restored[..., -1], original[..., -1])


def test_the_command_reports_real_bytes_and_decodes_its_file(cli, tmp_path, address):
    out = cli("blocks", "-o", "a.png", "--compare", "c.png", "--server", address).stdout
    restored, ratio = read_image(tmp_path / "a.png"), float(re.search(r"ratio +([\d.]+)", out)[1])
    assert ratio == pytest.approx(restored.nbytes / (tmp_path / "a.efb").stat().st_size, abs=0.01)
    assert f"{cv2.PSNR(blocks.sample_photograph(), restored):.2f} dB" in out
    cli("blocks", "a.efb", "-o", "b.png")
    assert_array_equal(read_image(tmp_path / "b.png"), restored)
    (tmp_path / "a.efb").write_bytes((tmp_path / "a.efb").read_bytes()[:-99])
    assert "a.efb: this is damaged" in cli("blocks", "a.efb", "-o", "b.png", status=1).stderr


def test_a_version_1_block_image_opens(embedded):
    restored = blocks.restore(embedded, read_block_image(FIXTURES / "waves-v1.efb"))
    assert blocks.psnr(waves(40, 50, 4), restored) > 40
    assert_array_equal(restored[..., 3], waves(40, 50, 4)[..., 3])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_images_keep_their_depth_and_are_turned_upright(tmp_path, channels, dtype):
    pixels, path = waves(6, 10, channels, dtype), tmp_path / "a.png"
    write_image(path, pixels)
    assert_array_equal(read_image(path), pixels, strict=True)
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    tag = np.frombuffer(exif.tobytes()[6:], np.uint8)
    cv2.imwriteWithMetadata(str(path), stored, [cv2.IMAGE_METADATA_EXIF], [tag])
    assert_array_equal(read_image(path), np.rot90(pixels, -1))


def test_real_images(data):
    found = {path.name: read_image(path) for path in images_under(data / "images")}
    assert {name: (*pixels.shape, pixels.itemsize) for name, pixels in found.items()} == {
        "chelsea.png": (300, 451, 3, 1),
        "coins.png": (303, 384, 1, 1),
        "hopper_16bit.pgm": (128, 128, 1, 2),
        "landscape_exif6.jpg": (1200, 1800, 3, 1),
        "logo_rgba.png": (500, 500, 4, 1),
        "rgb_16bit.tiff": (40, 100, 3, 2),
        "rocket.jpg": (427, 640, 3, 1),
    }


@pytest.mark.parametrize(
    ("image_is_variable", "shares"),
    [(False, [0.86375, 0.98843, 0.99935]), (True, [0.91831, 0.99292, 0.99955])],
)
def test_yale_faces(ef, data, image_is_variable, shares):
    images = faces.load(images_under(data / "faces/yale_100x100"))
    found = faces.Eigenfaces(ef, images, image_is_variable=image_is_variable)
    assert_allclose(
        np.cumsum(found.model.explained_variance_ratio)[[19, 99, 149]], shares, atol=1e-5
    )
    assert found.model.rank == 161 + image_is_variable
    assert_allclose(found.reconstructed(found.model.rank), images, atol=1e-9)


def test_faces_command(cli, tmp_path, rng):
    names = ["s1/2.bmp", "s1/10.GIF", "s2/1.pgm", "s10/1.pgm"]
    images = rng.integers(256, size=(4, 12, 9), dtype=np.uint8)
    for name, pixels in zip(names, images, strict=True):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / "in" / name)
    (tmp_path / "in/README").write_text("not an image")
    assert images_under(tmp_path / "in") == [tmp_path / "in" / name for name in names]
    assert "rank 3" in cli("faces", "in", "-o", "out", "--write-all").stdout
    assert all((tmp_path / "out" / name).exists() for name in faces.PICTURES)
    assert_array_equal(read_image(tmp_path / "out/k3/s1/10.png")[..., 0], images[1])
    assert "mix with the images" in cli("faces", "in", "-o", "in/out", status=1).stderr

    Image.new("L", (5, 5)).save(tmp_path / "in/s2/7.bmp")
    assert "7.bmp is 5 x 5" in cli("faces", "in", "-o", "out", status=1).stderr
    (tmp_path / "in/s2/7.bmp").write_text("words")
    with pytest.raises(FileError, match=r"7\.bmp"):
        faces.load(images_under(tmp_path / "in"))


@pytest.mark.parametrize("suffix", IMAGE_FORMATS)
def test_every_format_is_written_exactly_or_says_what_it_loses(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    for channels, dtype in product((1, 2, 3, 4), (np.uint8, np.uint16)):
        pixels = waves(24, 30, channels, dtype)
        losses = write_image(path, pixels)
        with Image.open(path) as image:
            assert (image.format, image.size) == (IMAGE_FORMATS[suffix], (30, 24))
        stored = read_image(path)
        if not losses:
            assert_array_equal(as_rgba(stored), as_rgba(pixels))
        elif channels == 3 and "colour" not in losses:
            assert np.abs(as_rgba(stored) - as_rgba(pixels)).mean() < 0.02


def as_rgba(pixels):
    shares = pixels / np.iinfo(pixels.dtype).max
    channels = pixels.shape[2]
    alpha = shares[..., -1] if channels % 2 == 0 else np.ones(pixels.shape[:2])
    return np.dstack([shares[..., [0, 1, 2] if channels > 2 else [0, 0, 0]], alpha])


def test_blocks_and_faces_write_jpeg_and_bmp(run, tmp_path, rng):
    write_image(tmp_path / "a.png", waves(40, 50, 4, np.uint16))
    assert (
        "b.JPG: this format cannot hold transparency" in run("blocks", "a.png", "-o", "b.JPG").err
    )
    assert cv2.imread("b.JPG").shape == (40, 50, 3)
    (tmp_path / "in").mkdir()
    images = rng.integers(256, size=(3, 12, 9, 1), dtype=np.uint8)
    for number, pixels in enumerate(images):
        write_image(tmp_path / f"in/{number}.png", pixels)
    run("faces", "in", "-o", "out", "--write-all", "--format", "bmp")
    assert (tmp_path / "out/mean.bmp").read_bytes()[:2] == b"BM"
    assert_array_equal(cv2.imread("out/k2/1.bmp", cv2.IMREAD_GRAYSCALE), images[1, ..., 0])
