"""The results as JSON, for scripts. Within a format, keys are added but never changed."""

import json
from dataclasses import asdict

from batching_reference._sim.cli.findings import Findings
from batching_reference._sim.planning.configuration import Configuration
from batching_reference._sim.planning.fit import Fit
from batching_reference._sim.planning.forecast import TIMES, Forecast
from batching_reference._sim.planning.search import Targets, meets
from batching_reference._timeline import DECIMALS

JSON_FORMAT = 1


def as_json(findings: Findings) -> str:
    """Return one object. The figures of a lone run are at its top level."""
    runs = [_describe_run(run, findings.targets) for run in findings.runs]
    report: dict[str, object] = {"format": JSON_FORMAT}
    report |= runs[0] if len(runs) == 1 else {"runs": runs}
    if findings.targets:
        report["targets"] = findings.targets
    if findings.searched:
        value = getattr(findings.runs[0].configuration, findings.searched)
        found = None if findings.found_nothing else value
        report["find"] = {"vary": findings.searched, "found": found}
    if findings.fit:
        report["fit"] = _describe_fit(findings.recording_name, findings.fit)
    trace = findings.trace
    report["trace"] = {
        "name": findings.name,
        "format": trace.format,
        "time_column": trace.time_column,
        "tokens_column": trace.tokens_column,
        **({"prompt_column": trace.prompt_column} if trace.prompt_column else {}),
        "time_unit": trace.time_unit,
        "origin": trace.origin,
        "requests": len(trace.num_tokens),
        "failed_requests": len(trace.failed_rows),
    }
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
        described["meets_targets"] = meets(run, targets)
    return described


def _describe_fit(name: str, fit: Fit) -> dict[str, object]:
    described = {"recording": name, "fitted_requests": fit.fitted_requests}
    described |= _describe_configuration(fit.configuration)
    described["mean_batch_size"] = round(fit.mean_batch_size, DECIMALS)
    for time, comparison in (("ttft", fit.ttft), ("latency", fit.latency)):
        described[time] = {key: round(each, DECIMALS) for key, each in comparison._asdict().items()}
    return described


def _describe_configuration(configuration: Configuration) -> dict[str, object]:
    return {key: value for key, value in asdict(configuration).items() if value is not None}
