"""Draw the mean face, eigenfaces and reconstructions of a folder of images."""

from argparse import ArgumentParser, Namespace
from os.path import realpath
from pathlib import Path

from eigenframe.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    from eigenframe.formats.outputs import IMAGE_FORMATS

    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER", help="images of one size, at any depth")
    add("-o", "--output", type=Path, required=True, metavar="FOLDER", help="made if it is absent")
    add("-k", type=int, nargs="+", default=[20, 100, 150], help="components (default: 20 100 150)")
    add("--image-as", choices=("sample", "variable"), default="sample", help="default: sample")
    add("--write-all", action="store_true", help="write every face at each k, under k20/ and so on")
    formats = [suffix[1:] for suffix in IMAGE_FORMATS]
    add("--format", choices=formats, default="png", help="of all that it writes (default: png)")
    shared.add_server_argument(parser)


def run(arguments: Namespace) -> int:
    import numpy as np

    from eigenframe.contract import FileError, InvalidInput
    from eigenframe.formats.images import images_under, write_image
    from eigenframe.formats.outputs import IMAGE_FORMATS, Inputs, output_folder
    from eigenframe.samples.faces import Eigenfaces, load, picture_names

    source = arguments.folder
    output = arguments.output
    suffix = f".{arguments.format}"
    pictures = picture_names(suffix)
    if min(arguments.k) < 1:
        raise InvalidInput(f"k must be at least 1, got {min(arguments.k)}")
    if len(paths := images_under(source)) < 2:
        raise FileError(
            f"{source}: PCA needs 2 images or more ({' '.join(IMAGE_FORMATS)}); found {len(paths)}"
        )
    with shared.connect(arguments) as client:
        faces = Eigenfaces(client, load(paths), image_is_variable=arguments.image_as == "variable")
        if (rank := faces.model.rank) == 0:
            raise InvalidInput(f"{source}: the images do not vary, so there are no eigenfaces")
        counts = sorted({min(k, rank) for k in arguments.k})
        folders = {k: output / f"k{k}" for k in counts if arguments.write_all}
        for folder in (output, *folders.values()):
            if Path(realpath(folder)).is_relative_to(realpath(source)):
                raise FileError(
                    f"{folder}: outputs there would mix with the images; choose another folder"
                )
        names = _renamed([path.relative_to(source) for path in paths], suffix)
        restored = [folder / name for folder in folders.values() for name in names]
        Inputs(paths).protect_from(*(output / name for name in pictures), *restored)
        output_folder(output)
        faces.draw(output, counts, suffix)
        for k, folder in folders.items():
            for name, face in zip(names, faces.reconstructed(k), strict=True):
                output_folder((folder / name).parent)
                write_image(folder / name, np.rint(255 * face.clip(0, 1)).astype(np.uint8))

    count, height, width, _ = faces.images.shape
    print(f"{count} images of {width} x {height}, each a {arguments.image_as}; rank {rank}")
    for k in counts:
        print(f"k = {k:<4} cumulative share {faces.model.explained_variance_ratio[:k].sum():.5f}")
    shared.note(f"Wrote {', '.join(pictures)} in {output}")
    return 0


def _renamed(names: list[Path], suffix: str) -> list[Path]:
    """An old ending stays only if two images differ in nothing else."""
    renamed = [name.with_suffix(suffix) for name in names]
    return (
        renamed if len(set(renamed)) == len(names) else [Path(f"{name}{suffix}") for name in names]
    )
