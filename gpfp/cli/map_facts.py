"""What `gpfp inspect` prints of a map."""

import json
import math
from typing import Any


def inspect_map(path: str, as_json: bool) -> None:
    from gpfp.analysis.map_facts import describe_map
    from gpfp.core.radio_map import load
    from gpfp.readers.georeferencing import describe_frame
    from gpfp.readers.names import counted, some

    facts = describe_map(radio_map := load(path))
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    conventions, floors, held, walks = radio_map.conventions, facts["floors"], facts["held_out"], facts["walks"]
    rows = {
        "Model": facts["model"] + f", seed {facts['settings']['seed']}" * (not radio_map.imported),
        "APs": f"{facts['aps']:,}: {some(facts['ap_names'], 3)}",
        "Grid": f"{counted(sum(floor['cells'] for floor in floors), 'cell')} of {facts['cell']:g} m",
        "Readings": f"the edge of hearing is at {facts['weak']:.0f} dBm",
        "On Earth": describe_frame(conventions) if conventions.origin else "not known; see gpfp georeference",
        "Accuracy": _accuracy(held, len(floors)) if held else "not known, since no scans were held out",
    }
    if points := sum(floor["points"] for floor in floors):
        kept = f"; the map keeps its {counted(facts['scans_kept'], 'scan')}" * bool(facts["scans_kept"])
        rows["Survey"] = f"{counted(points, 'point')}, usually {facts['spacing']:.2g} m apart{kept}"
    if conventions.scale != 1:
        rows["Scale"] = f"{conventions.scale:g} m a unit of the survey's file"
    if walks["speed"] is not None:
        rows["Walks"] = f"{walks['speed']:.2g} m/s"
    if steps := walks["odometry"]:
        rows["Odometry"] = f"scaled by {steps['scale']:.2f} and turned by {math.degrees(steps['heading']):.0f}°"
    print("\n".join([*(f"{name:<13}{text}" for name, text in rows.items()), "", _floor_table(floors)]))


def _accuracy(held: dict[str, Any], floors: int) -> str:
    text = "mean error {mean_error:.2f} m, median {median_error:.2f} m, 90% within {p90_error:.2f} m".format(**held)
    text += f", right floor {held['floor_hit_rate']:.1%}" * (floors > 1)
    return f"{text}, on {held['scans']:,.0f} held-out scans"


def _floor_table(floors: list[dict[str, Any]]) -> str:
    import pandas as pd

    table = pd.DataFrame(floors).rename(columns={"aps": "APs"})
    for axis in "xy":
        table[f"{axis} (m)"] = ["{:.1f} to {:.1f}".format(*ends) for ends in table.pop(f"{axis}_range")]
    table["area (m²)"] = table.pop("area").round().astype(int)
    table["plan"], table["zones"] = table.pop("plan").map({True: "yes", False: "no"}), table.pop("zones")
    return table.to_string(index=False)
