"""The figures of docs/benchmarks.md other than the frontier."""

from statistics import geometric_mean

from benchmarks.pages import constituent_peers
from benchmarks.pages.markdown import commits, table
from benchmarks.results import stored

# The targets of size.
_MOST_LUTS = {
    "tutorial_forest": 9_000,
    "conifer_compositeID_EB_v0": 1_000,
    "conifer_multiclass_EE": 4_000,
    "qkeras_3layer": 12_000,
    "traintagger_firmware": 100_000,
}
_EMULATED = {"small_forest": "Emulating a forest", "network": "Emulating a network"}
_PREDICTED = {"100.parquet": "100", "1e5.parquet": "100,000", "1e7.parquet": "10,000,000"}


def _real_models():
    models, rows, ratios = stored("compiler/real_models"), [], []
    for name, model in models.items():
        theirs = model.get("alkaid_luts") or model.get("vivado_luts")
        ratios += [model["lut"] / theirs] if "alkaid_luts" in model else []
        ours = f"{model['lut']:,}/{model['cycles']}"
        if model["lut"] > _MOST_LUTS.get(name, model["lut"]):
            ours = f"**{ours}**"
        rows.append((f"`{name}`", ours, f"{theirs:,}" if theirs else "–"))
    cycles, mapped_cycles = (
        [models[name]["cycles"] / own["latency_cycles"] for name, own in stored(results).items()]
        for results in ("compiler/real_models_alkaid", "compiler/real_models_yosys")
    )
    published = [own["latency_ns"] / own["published_ns"] for own in models.values() if "published_ns" in own]
    return {
        "table": table(("Model", "Our LUTs/cycles", "Their LUTs"), rows),
        "compared": table(
            ("Model", "Our LUTs/cycles", "Their LUTs"), [row for row in rows if row[-1] != "–"]
        ).replace("**", ""),
        "ratios": ratios,
        "mean_ratio": geometric_mean(ratios),
        "cycle_ratios": cycles,
        "mapped_cycle_ratios": mapped_cycles,
        "published_ratios": published,
        "commits": commits(*models.values()),
    }


def _seeds():
    entries = stored("constituents/cores")
    cores = {name: core for name, core in entries.items() if "first_frame_to_result_ns" in core}
    if not cores:
        return None
    rows = [
        (
            f"`{name}`",
            f"{core['auc']:.3f}",
            f"{core['lut']:,}",
            f"{core['lut'] - core['lut_in_place_of_a_sorter']:,}",
            f"{core['first_frame_to_result_ns']:.1f}",
        )
        for name, core in cores.items()
    ]
    return {
        "table": table(("Core", "AUC", "LUTs", "Without sorting", "ns"), rows),
        "xgent_auc": entries["xgent_level1"]["as_published"]["auc"],
        "commits": commits(*cores.values()),
        "flat": table(
            ("Flat cut", "Bins", "Each good to", "Over 10% off", "By chance", "Worst"), [*_flat_cuts()]
        ),
    }


def _flat_cuts():
    for name, entry in stored("constituents/flat_cut").items():
        for bins in filter(None, map(entry.get, ("mass_to_0.05", "mass_to_0.025"))):
            slices, masses = bins["pt_by_mass_bins"]
            yield (
                f"`{name.partition('_flat')[0]}`, {entry['asked']:.0%}",
                str(slices * masses),
                f"{bins['error']:.1%}",
                str(bins["beyond_tolerance"]),
                f"{bins['beyond_by_chance']:.1f}",
                f"{bins['worst_deviation']:+.0%}",
            )


def _delays():
    tested = [(name, entry["left_out"]) for name, entry in stored("delays/fit").items() if entry["left_out"]]
    tested += [(f"{name}, whole", entry) for name, entry in stored("delays/whole_designs").items()]
    rows = [
        (
            name,
            test["designs"],
            f"{test['safe_share']:.0%}",
            f"{test['median_ratio']:.3f}",
            "met" if test["met"] else "**missed**",
        )
        for name, test in tested
    ]
    return table(("Device", "Designs", "Safe", "Median ratio", "Target"), rows)


def _exactness():
    entry = stored("compiler/bit_exact")["random_models"]
    return {
        "models": entry["models"]["emulator"],
        "differing": sum(entry["differing_words"].values()),
        "words": sum(entry["words"].values()),
        "commits": commits(entry),
    }


def _proof():
    speeds, mutations, unisim = (
        list(stored(f"proof/{name}").values()) for name in ("speed", "mutations", "unisim")
    )
    files = [entry[design] for entry in mutations for design in ("rtl", "netlist")]
    return {
        "ms_per_lut": [entry["cpu_ms_per_lut"] for entry in speeds],
        "luts": [entry["lut"] for entry in speeds],
        "peak_gb": max(entry["peak_mb"] for entry in speeds) / 1024,
        **{name: sum(own[name] for own in files) for name in ("edits", "failed_proof", "passed_but_harmful")},
        "netlists": len(unisim),
        "differing": sum(entry["differing_words"] for entry in unisim),
        "commits": commits(*speeds, *mutations, *unisim),
    }


def _speed():
    """Each row holds a job, its fastest peer, and how many times as fast as that peer tagforge is."""
    rows, entries = [], [stored("speed/verbs")["build"], stored("speed/predict")["command"]]
    for size in ("usual", "tenfold"):
        ours, peer = (entries[0][size][side] for side in ("cli", "peer"))
        rows.append(
            (
                f"`build`, {ours['input']}",
                f"{ours['cpu_s']:.1f} s",
                peer["peer"],
                peer["cpu_s"] / ours["cpu_s"],
            )
        )
    for run in entries[1]["runs"]:
        if run["model"] == "small_forest" and run["table"] in _PREDICTED:
            job = f"`predict`, {_PREDICTED[run['table']]} rows"
            rows.append((job, f"{run['cpu_s']:.2f} s", run["library"], run["library_cpu_s"] / run["cpu_s"]))
    for model, title in _EMULATED.items():
        entries.append(entry := stored("speed/emulator")[model])
        ours, *peers = (timing for timing in entry["timings"] if timing["threads"] == 1)
        peer = min(peers, key=lambda timing: timing["ns_per_jet"])
        rows.append(
            (
                title,
                f"{ours['ns_per_jet']:.0f} ns/jet",
                peer["tool"].replace("xgboost", "XGBoost"),
                peer["many_jets_ratio"],
            )
        )
    entries.append(entry := stored("jets/substructure")["fastjet_contrib"])
    tau = entry["tau_against_plain_sums"]
    rows.append(("17 τ", f"{1e6 / tau['jets_per_s']:.0f} µs/jet", "FastJet", tau["ratio"]))
    cells = [(*row, f"{ratio:.1f}" if ratio >= 2 else f"**{ratio:.1f}**") for *row, ratio in rows]
    return {"table": table(("Job", "tagforge", "Peer", "Speed-up"), cells), "commits": commits(*entries)}


def _training():
    entry = stored("training/float_taggers")["power"]
    gain = f"{100 * entry['xgent']['gain_over_published']:.0f} ± {entry['xgent']['gain_error']:.0%}"
    return {"gain": gain, "commits": commits(entry)}


def figures():
    return {
        "real": _real_models(),
        "seeds": _seeds(),
        "seed_peers": constituent_peers.figures(),
        "delays": _delays(),
        "exactness": _exactness(),
        "proof": _proof(),
        "speed": _speed(),
        "training": _training(),
    }
