"""Compress an image by PCA of its blocks and restore it, or decode an .efb file."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from eigenframe.cli import shared

if TYPE_CHECKING:
    from eigenframe.contract import Array


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "image",
        nargs="?",
        type=Path,
        metavar="IMAGE",
        help="or an .efb file (default: a sample photograph)",
    )
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="RESTORED.png",
        help="the restored image, in the format that its ending names",
    )
    add("--block", type=int, default=32, metavar="PIXELS", help="a block's side (default: 32)")
    add("--components", type=int, default=10, metavar="K", help="for each channel (default: 10)")
    add(
        "--compressed",
        type=Path,
        metavar="OUT.efb",
        help="default: RESTORED.efb, beside the output",
    )
    add("--compare", type=Path, metavar="OUT.png", help="draw original, restored and difference")
    shared.add_server_argument(parser)


def run(arguments: Namespace) -> int:
    from eigenframe.contract import InvalidInput
    from eigenframe.formats.block_images import SUFFIX, read_block_image
    from eigenframe.formats.outputs import IMAGE_FORMATS, Inputs, check_output
    from eigenframe.samples.blocks import restore

    Inputs([arguments.image]).protect_from(arguments.output)
    check_output(arguments.output, IMAGE_FORMATS)
    if not (arguments.image and arguments.image.suffix.lower() == SUFFIX):
        return _compress(arguments)
    if arguments.compare or arguments.compressed:
        raise InvalidInput("--compare and --compressed need the original image, not an .efb file")
    with shared.connect(arguments) as client:
        _write(arguments.output, restore(client, read_block_image(arguments.image)))
    shared.note(f"Wrote {arguments.output}")
    return 0


def _write(path: Path, pixels: Array) -> None:
    from eigenframe.formats.images import write_image

    shared.note(*(f"{path}: this format cannot hold {lost}" for lost in write_image(path, pixels)))


def _compress(arguments: Namespace) -> int:
    from eigenframe.formats.block_images import SUFFIX, read_block_image, write_block_image
    from eigenframe.formats.images import read_image
    from eigenframe.formats.outputs import PLOT_SUFFIXES, Inputs, check_output
    from eigenframe.samples.blocks import compress, psnr, restore, sample_photograph

    source = arguments.image
    compressed = arguments.compressed or arguments.output.with_suffix(SUFFIX)
    Inputs([source]).protect_from(*filter(None, [arguments.output, compressed, arguments.compare]))
    check_output(compressed, (SUFFIX,))
    if arguments.compare:
        check_output(arguments.compare, PLOT_SUFFIXES)
    original = read_image(source) if source else sample_photograph()
    with shared.connect(arguments) as client:
        exact, shares = compress(client, original, arguments.block, arguments.components)
        unquantised = psnr(original, restore(client, exact))
        write_block_image(compressed, exact)
        restored = restore(client, read_block_image(compressed))
    _write(arguments.output, restored)
    quality = psnr(original, restored)
    size = compressed.stat().st_size
    if arguments.compare:
        from eigenframe.viz.plots import sheet

        before = original / exact.peak
        after = restored / exact.peak
        difference = 4 * abs(before - after)[..., : len(shares)]
        pictures = {
            "original": before,
            f"restored, {quality:.1f} dB": after,
            "difference x 4": difference,
        }
        sheet(arguments.compare, list(pictures.items()), 3, 4.5)

    height, width, channels = original.shape
    print(f"image              {width} x {height}, {channels} x {8 * original.itemsize} bits")
    print(f"components         {exact.basis.shape[1]} of {exact.side} x {exact.side} blocks")
    print(f"share of variance  {' '.join(f'{share:.4f}' for share in shares)}")
    print(f"PSNR               {quality:.2f} dB ({unquantised:.2f} dB before quantisation)")
    print(f"ratio              {original.nbytes / size:.2f}: {original.nbytes:,} bytes in {size:,}")
    shared.note(f"Wrote {arguments.output} and {compressed}")
    return 0
