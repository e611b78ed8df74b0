"""The results as JSON, for scripts. Within a format, keys are added but never changed."""

import json
from dataclasses import asdict, replace

from batching_reference._sim.cli.findings import Findings
from batching_reference._sim.planning.configuration import Configuration
from batching_reference._sim.planning.forecast import TIMES, Forecast, Targets
from batching_reference._timeline import DECIMALS

JSON_FORMAT = 1


def as_json(findings: Findings) -> str:
    """Return one object. The figures of a lone run are at its top level."""
    runs = [_describe_run(run, findings.targets) for run in findings.runs]
    report: dict[str, object] = {"format": JSON_FORMAT}
    report |= runs[0] if len(runs) == 1 else {"runs": runs}
    if findings.targets:
        report["targets"] = findings.targets
    if answer := findings.answer:
        report["find"] = {"vary": answer.vary, "found": answer.value, "answer": answer.sentence}
    if fit := findings.fit:
        report["fit"] = {
            "recording": findings.recording_name,
            "fitted_requests": fit.fitted_requests,
            **_describe_configuration(fit.configuration),
            "mean_batch_size": round(fit.mean_batch_size, DECIMALS),
            "ttft": _rounded(fit.ttft._asdict()),
            "latency": _rounded(fit.latency._asdict()),
        }
    trace = findings.trace
    report["trace"] = {
        "name": findings.name,
        "format": trace.format,
        "time_column": trace.time_column,
        "tokens_column": trace.tokens_column,
        **({"prompt_column": trace.prompt_column} if trace.prompt_column else {}),
        **({"client_wait_column": trace.client_wait_column} if trace.client_wait_column else {}),
        "time_unit": trace.time_unit,
        "origin": trace.origin,
        "requests": len(trace.num_tokens),
        "failed_requests": len(trace.failed_rows),
        "warmup_requests": len(trace.warmup_rows),
    }
    report["notes"] = findings.notes
    report["warnings"] = findings.warnings
    return json.dumps(report, indent=2) + "\n"


def _describe_run(run: Forecast, targets: Targets) -> dict[str, object]:
    described: dict[str, object] = {
        "batching": run.configuration.batching,
        **_describe_configuration(run.configuration),
        **run.result,
        **{name: getattr(run, name)._asdict() for name in TIMES},
        "slot_utilisation": run.slot_utilisation,
    }
    if run.configuration.models_engine:
        described["mean_batch_size"] = run.mean_batch_size
        described["preemptions"] = run.preemptions
        described["peak_kv_tokens"] = run.peak_kv_tokens
        described["never_fit"] = run.never_fit
    if targets:
        described["meets_targets"] = run.meets(targets)
    return described


def _describe_configuration(configuration: Configuration) -> dict[str, object]:
    options = asdict(replace(configuration, fitted_batch_size=None))
    return {key: value for key, value in options.items() if value is not None}


def _rounded(figures: dict[str, float]) -> dict[str, float]:
    return {key: round(value, DECIMALS) for key, value in figures.items()}
