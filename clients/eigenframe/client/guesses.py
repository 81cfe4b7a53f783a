"""Telling a person that signs were guessed, where no program reads the result."""

import logging

from eigenframe.contract.analyses.normals import Normals
from eigenframe.contract.analyses.voxels import Voxels
from eigenframe.contract.options import GUESSED_SIGNS

_log = logging.getLogger(__name__)


class GuessNotice:
    """Warns of the first guess among one run's results, however many frames it has."""

    def __init__(self) -> None:
        self._is_given = False

    def check(self, result: Normals | Voxels) -> None:
        if result.orient_evidence == "guessed" and not self._is_given:
            self._is_given = True
            _log.warning(GUESSED_SIGNS)
