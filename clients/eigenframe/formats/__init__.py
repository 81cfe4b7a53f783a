"""Reading and writing clouds, sequences of clouds, and models."""

from eigenframe.formats.clouds import write_cloud
from eigenframe.formats.frames import read_cloud, read_frames
from eigenframe.formats.models import load_model, save_model

__all__ = ["load_model", "read_cloud", "read_frames", "save_model", "write_cloud"]
