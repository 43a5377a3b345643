"""Reads the entries out of a model file of format 1, which release 0.1 wrote."""

import numpy as np

from stream_topcat.categoriser.storage.archive import Header, ReadArray
from stream_topcat.categoriser.storage.entries import FATE, LINEAGE
from stream_topcat.model.labels.layout import ENTRY, RETIRED


def upgraded(header: Header, array: ReadArray) -> tuple[Header, ReadArray]:
    """Its sources, verdicts and statuses have the same codes as now. It kept no names of actions."""
    labels, taxonomy, editors = array("labels"), header["taxonomy"], list(header["intake"]["editors"])
    names = list(dict.fromkeys(["", *editors, *(category[0] for category in taxonomy["categories"])]))
    places = {name: place for place, name in enumerate(names)}
    named = np.array([places[category[0]] for category in taxonomy["categories"]] + [0])[labels["category"]]
    audited = labels["audited"] > 0

    entries = np.zeros(len(labels), ENTRY)
    for name in ("time", "source", "verdict"):
        entries[name] = labels[name]
    entries["category"], entries["editor"] = (
        named,
        np.array([places[name] for name in editors] + [0])[labels["editor"]],
    )
    entries["audited_status"], entries["audited_confidence"] = (
        labels["audited"],
        labels["confidence"] * audited,
    )
    entries["audited_category"] = named * (audited & labels["right"])

    lineages = np.zeros(len(taxonomy["categories"]), LINEAGE)
    lineages["host"] = array("columns")["host"][: len(lineages)]
    counted = labels[(labels["category"] >= 0) & (labels["column"] >= 0)]
    lineages["host"][counted["category"]] = counted["column"]

    fates = np.zeros(len(labels), FATE)
    fates["category"], fates["retracted"], fates["share"] = labels["category"], labels["retracted"], 1
    fates["audit_passed"] = audited & labels["right"]
    fates["audited_category"] = np.where(fates["audit_passed"], labels["category"], -1)
    fates["lapsed"] = RETIRED * labels["lapsed"]
    for number, (source, heirs, _, since) in reversed(list(enumerate(header["families"], 1))):
        own = labels["lapsed"] & ((labels["category"] == source) | (labels["column"] == source))
        fates["lapsed"][:since][own[:since] & (len(heirs) > 1)] = number

    made = {"entries": entries, "fates": fates, "lineages": lineages}
    stages = {"Switches": {"auto_enabled": header["auto_enabled"], "paused": []}}
    new = {
        "names": names,
        "action_sizes": header["intake"]["actions"],
        "actions": {},
        "stages": stages,
        "cache": {},
    }
    new["taxonomy"] = taxonomy | {"only_labelled": [], "unused": []}
    return header | new, lambda name: made[name] if name in made else array(name)
