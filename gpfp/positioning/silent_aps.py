"""APs that a batch of scans should have heard, and never did."""

import logging

import numpy as np

from gpfp.core.radio_map import RadioMap
from gpfp.positioning.fixes import Fixes
from gpfp.positioning.heard import Heard
from gpfp.readers.names import counted, some

FEWEST_PLACES, STEADY_RATE = 10, 0.8
"""An AP is missed if the map hears it at this rate at so many of the fixes' places."""


def mention_silent_aps(radio_map: RadioMap, heard: Heard, fixes: Fixes) -> None:
    """`radio_map` has the places that the fixes' cells number."""
    if len(heard) < FEWEST_PLACES or radio_map.imported or not radio_map.conventions.absence_is_silence:
        return
    places, unheard = np.zeros(len(radio_map.aps)), np.bincount(heard.ap, minlength=len(radio_map.aps)) == 0
    for number in np.unique(fixes.floor_index[fixes.floor_index >= 0]):
        floor, cells = radio_map.floors[number], np.unique(fixes.cell[fixes.floor_index == number])
        rows = np.flatnonzero(unheard[floor.aps])
        places[floor.aps[rows]] += (floor.detection[np.ix_(rows, cells)] >= STEADY_RATE).sum(axis=1)
    if silent := [radio_map.aps[ap] for ap in np.argsort(-places)[: np.count_nonzero(places >= FEWEST_PLACES)]]:
        logging.getLogger("gpfp").warning(
            "%s that should be heard where these scans were taken never %s: %s. `gpfp changes` says what has changed.",
            *(counted(len(silent), "AP"), "is" if len(silent) == 1 else "are", some(silent, 5)),
        )
