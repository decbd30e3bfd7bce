"""A build, step by step. Each step reads only what earlier ones made."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tagforge.errors import naming
from tagforge.flow.build.choice import Core, choose_core, confirmed, describe_search, make_cores
from tagforge.flow.build.constituents import extractor_for, unread_features, whole_core, with_quick_features
from tagforge.flow.build.evaluation import evaluate
from tagforge.flow.build.labels import with_usable_labels
from tagforge.flow.build.outputs import describe_decisions, require_decidable
from tagforge.flow.build.ports import input_ports
from tagforge.flow.build.rows import Tables, read_rows, split_rows
from tagforge.flow.build.tagger import float_tagger, imported
from tagforge.flow.build.task import Goal, Source, Task, choose_goal, trains, unless_background_lacks
from tagforge.flow.build.trigger import require_rate_resolved
from tagforge.flow.check import check_firmware
from tagforge.flow.firmware import new_report, write_firmware
from tagforge.ir.model import Model
from tagforge.options import Options
from tagforge.reports.float_file import save_float_tagger
from tagforge.reports.report import Report
from tagforge.tables.reading import name_of
from tagforge.taggers.quantized import teacher_of
from tagforge.taggers.stages import behind
from tagforge.tools.csim import require_compiler


@dataclass(frozen=True)
class Design:
    """`model` is the `core`, behind the extractor of its features if it takes constituents."""

    model: Model
    core: Core
    rivals: list[Core]
    source: Source
    task: Task
    notes: list[str]


def build_into(folder: Path, given: Any, tables: Tables, options: Options) -> Report:
    require_compiler()
    design = make_design(given, tables, options)
    report = describe(design, options)
    tagger, test, model = design.task.tagger, design.task.rows.test, design.model
    if not isinstance(tagger, Model):
        teacher, extractor = teacher_of(tagger), design.task.extractor
        save_float_tagger(behind(extractor, teacher) if extractor else teacher, folder)
    golden = write_firmware(
        folder, model, model.to_words(test.columns(model.features)) if test else None, report
    )
    check_firmware(folder, report, golden)
    return report


def make_design(given: Any, tables: Tables, options: Options) -> Design:
    notes: list[str] = []
    source, extractor = extractor_for(imported(given, tables.data, options, notes), options)
    read = read_rows(source, extractor, tables, options, notes)
    with naming(name_of(tables.data)):
        rows = with_usable_labels(source, read, options, notes)
    goal = unless_background_lacks(choose_goal(source, rows.table, options, notes), source, read.table, notes)
    with naming(name_of(tables.data)):
        rows = split_rows(source, rows, goal, options, notes)
        require_decidable(source, rows, options)
    if extractor:
        source = with_quick_features(source, extractor, options)
    tagger, is_trained = float_tagger(source, rows, options), trains(source, options)
    ports = input_ports(tagger, extractor, rows, options, is_trained and goal is not Goal.KEEP)
    task = Task(tagger, is_trained, *ports, rows, goal, options, extractor)
    with naming(name_of(tables.data if tables.rate_data is None else tables.rate_data)):
        require_rate_resolved(task)
    cores = make_cores(task)
    core, cores = confirmed(choose_core(cores, task, notes), cores, task, notes)
    if extractor and (unread := unread_features(extractor, core.model)):
        notes.append(f"The core leaves out the features {', '.join(unread)}.")
    return Design(whole_core(core.model, task), core, cores, source, task, notes)


def describe(design: Design, options: Options) -> Report:
    """All that follows from the integer model and the tables, before any firmware is written."""
    core, task, rows = design.core, design.task, design.task.rows
    sets = {"train": rows.training, "validation": rows.validation, "test": rows.test}
    report = new_report(
        design.model,
        options.target,
        options.hls,
        notes=design.notes,
        options=asdict(options) | {"max_auc_loss": options.allowed_loss},
        given_budget=[name for name in ("budget_ns", "max_luts") if getattr(options, name) is not None],
        method=core.candidate.method,
        rows={name: len(each or ()) for name, each in sets.items()},
        search=describe_search(design.rivals, core, task),
        **describe_decisions(core.model, core.trigger, task),
    )
    evaluate(report, design.model, core, task, design.source)
    return report
