"""Each peer as a function from jets to scores. What takes long to compile is kept in benchmarks/work."""

import hashlib
import os
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import xgboost as xgb

from benchmarks.speed.emulator_cases import ACTIVATION_BITS, FOLDER, WEIGHT_FRAC
from tagforge.ir import ops, storage


def _kept(case, suffix):
    FOLDER.mkdir(parents=True, exist_ok=True)
    return (
        FOLDER / f"{case.name}_{hashlib.sha256(storage.dumps(case.model).encode()).hexdigest()[:8]}{suffix}"
    )


def xgboost(case):
    booster = xgb.Booster(model_file=case.booster_file)

    def with_threads(threads):
        booster.set_param("nthread", threads)
        return lambda jets: booster.inplace_predict(jets, predict_type="margin", validate_features=False)

    return with_threads


def tl2cgen(case):
    import tl2cgen
    import treelite

    library = _kept(case, "_tl2cgen.so")
    if not library.exists():
        trees = treelite.frontend.load_xgboost_model(case.booster_file)
        settings = {"quantize": 1, "parallel_comp": trees.num_tree // 50}
        tl2cgen.export_lib(trees, "gcc", library, settings, nthread=1, options=["-march=native"])

    def with_threads(threads):
        predictor = tl2cgen.Predictor(library, nthread=threads)
        return lambda jets: predictor.predict(tl2cgen.DMatrix(jets), pred_margin=True)

    return with_threads


def alkaid(case):
    """Its interpreter alone: `CombLogic.predict` would also serialise the program on every call."""
    from alkaid._binary import alir_interp_run

    from benchmarks.speed.alkaid_program import to_bytecode

    kept = _kept(case, ".alir")
    if not kept.exists():
        kept.write_bytes(to_bytecode(case.model))
    program = kept.read_bytes()
    return lambda threads: lambda jets: alir_interp_run(program, jets, threads)


def conifer(case):
    """Its C++ back end, which has one thread."""
    import hls4ml
    from conifer.backends.cpp.writer import CPPModel
    from conifer.converters import xgboost as converter

    os.environ["XILINX_AP_INCLUDE"] = str(Path(hls4ml.__file__).parent / "templates/vivado/ap_types")
    os.environ.setdefault("JSON_ROOT", "/usr/include")
    config = {"backend": "cpp", "output_dir": str(_kept(case, "_conifer")), "project_name": "forest"}
    config |= {"precision": "ap_fixed<29,13>"}
    forest = converter.convert(xgb.Booster(model_file=case.booster_file))
    # With several classes its converter makes NaN of the base score.
    forest["init_predict"] = np.nan_to_num(forest["init_predict"]).tolist()
    model = CPPModel(forest, config)
    model.compile()
    return lambda threads: model.decision_function if threads == 1 else None


def hls4ml(case):
    """Its C++ bridge, which has one thread. The layers are those of `cases.network`."""
    from hls4ml.model import ModelGraph

    ports = [port.type for port in case.model.inputs]
    activation = f"ap_ufixed<{ACTIVATION_BITS},{ACTIVATION_BITS},AP_TRN,AP_SAT>"
    layers = [{"class_name": "InputLayer", "name": "jets", "input_shape": [len(ports)]}]
    types = {"jets": {"result": activation}}
    for k, node in enumerate(node for node in case.model.nodes if isinstance(node, ops.Dense)):
        if k:
            layers.append({"class_name": "Activation", "name": f"relu_{k}", "activation": "relu"})
            types[f"relu_{k}"] = {"result": activation}
        weights = np.array(node.weights).T / 2**WEIGHT_FRAC
        layers.append(
            {"class_name": "Dense", "name": f"dense_{k}", "n_in": len(weights), "n_out": weights.shape[1]}
            | {"weight_data": weights, "bias_data": np.zeros(weights.shape[1])}
        )
        sums = f"ap_fixed<20,{20 - WEIGHT_FRAC}>"
        types[f"dense_{k}"] = {"weight": f"ap_fixed<6,{6 - WEIGHT_FRAC}>", "accum": sums, "result": sums}
    precisions = {name: {"Precision": kinds} for name, kinds in types.items()}
    config = {"Backend": "Vitis", "OutputDir": str(_kept(case, "_hls4ml")), "ProjectName": "network"}
    config["IOType"] = "io_parallel"
    config["HLSConfig"] = {
        "Model": {"Precision": "ap_fixed<16,6>", "ReuseFactor": 1},
        "LayerName": precisions,
    }
    with redirect_stdout(None):
        graph = ModelGraph.from_layer_list(config, layers)
        graph.compile()
    scale = np.array([2.0 ** (kind.frac + 8 - kind.bits) for kind in ports], np.float32)
    return lambda threads: (lambda jets: graph.predict(jets * scale)) if threads == 1 else None


PEERS = {
    "distilled_core": (alkaid,),
    "small_forest": (xgboost, tl2cgen, alkaid, conifer),
    "network": (alkaid, hls4ml),
    "paper_forest": (xgboost, tl2cgen, conifer, alkaid),
}
