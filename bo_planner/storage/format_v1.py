"""Format 1: the JSON in campaign files and Optuna studies. Every key and value name here is fixed.

The keys are literals, so that renaming a field in the code cannot change what is stored. Stored `bend` values
and offsets are in the units of the loss, so they are negated for a maximized outcome.
"""

import json
from base64 import b64decode, b64encode
from datetime import datetime
from typing import Any

import numpy as np

from bo_planner.arrays import Mask
from bo_planner.engine import RunState, WarmState
from bo_planner.gp import Hyperparameters, ValueScale
from bo_planner.gp.kernels import BASE_KERNELS, TWO_SCALE_NAMES
from bo_planner.history import ManualOverride, Record
from bo_planner.history.record import Change
from bo_planner.models.refit import ChannelState
from bo_planner.screen import Channel, ScreenState
from bo_planner.space import Choice, Float, Parameter, Space
from bo_planner.storage.log import Entry

STATE_NAMES = {
    RunState.PENDING: "pending",
    RunState.TOLD: "told",
    RunState.FAILED: "failed",
    RunState.CANCELLED: "cancelled",
    RunState.STOPPED: "stopped",
}
_STATES = {name: state for state, name in STATE_NAMES.items()}
_BASE_KERNEL_NAMES = {two_scale_name: name for name, two_scale_name in TWO_SCALE_NAMES.items()}


def round_trip_json(value: Any) -> Any:
    """A value as it comes back from JSON, in which a tuple is a list."""
    return json.loads(json.dumps(value))


def encode_change(change: Change) -> Entry:
    record = change.record
    return {
        "run": record.id,
        "action": change.action,
        "time": change.time.isoformat(),
        "source": change.source,
        "state": STATE_NAMES[record.kind],
        "params": record.params,
        "outcomes": record.outcomes,
        "noise": record.noise,
        "diagnostics": record.diagnostics,
        "batch": record.batch,
        "repeat_of": record.repeat_of,
        "note": record.note,
        "holder": record.claim,
        "ruling": encode_override(record.ruling),
    }


def decode_change(entry: Entry, space: Space) -> Change:
    record = Record(
        id=entry["run"],
        params={
            name: _decode_setting(space.parameters[name], value) for name, value in entry["params"].items()
        },
        kind=_STATES[entry["state"]],
        outcomes=entry["outcomes"],
        noise=entry["noise"],
        diagnostics=entry["diagnostics"],
        batch=entry["batch"],
        repeat_of=entry["repeat_of"],
        note=entry["note"],
        ruling=decode_override(entry["ruling"]),
        claim=entry["holder"],
    )
    return Change(entry["action"], datetime.fromisoformat(entry["time"]), record, entry["source"])


def encode_override(ruling: ManualOverride | None) -> Entry | None:
    return {"accepted": ruling.accepted, "note": ruling.note, "teaches": ruling.teaches} if ruling else None


def decode_override(entry: Entry | None) -> ManualOverride | None:
    return ManualOverride(entry["accepted"], entry["note"], entry["teaches"]) if entry else None


def encode_warm_state(state: WarmState) -> Entry:
    return {
        "channels": [
            [channel.name, channel.is_diagnostic, _encode_channel_state(channel_state)]
            for channel, channel_state in state.screen.channels.items()
        ],
        "offsets": [
            [channel.name, channel.is_diagnostic, [*map(list, offsets.items())]]
            for channel, offsets in state.screen.offsets.items()
        ],
        "crashes": state.failure_model and _encode_channel_state(state.failure_model),
        "gains": list(state.gains),
    }


def decode_warm_state(entry: Entry) -> WarmState:
    screen_state = ScreenState(
        {Channel(*channel): _decode_channel_state(state) for *channel, state in entry["channels"]},
        {Channel(*channel): dict(offsets) for *channel, offsets in entry["offsets"]},
    )
    failure_state = entry["crashes"] and _decode_channel_state(entry["crashes"])
    return WarmState(screen_state, failure_state, tuple(entry["gains"]))


def _encode_hyperparameters(hyper: Hyperparameters) -> Entry:
    """A two-scale kernel is stored as its base kernel plus "detail", and a custom one under "parameters"."""
    values = list(hyper.kernel_parameters)
    entry: Entry = {
        "kernel": hyper.kernel,
        "gamma": hyper.gamma,
        "lengthscales": values,
        "bend": hyper.warp_curvature,
        "noise_deviation": hyper.noise_std,
        "detail": None,
    }
    if hyper.kernel in _BASE_KERNEL_NAMES:
        variance_ratio, frequency_ratio, *lengthscales = values
        return entry | {
            "kernel": _BASE_KERNEL_NAMES[hyper.kernel],
            "lengthscales": lengthscales,
            "detail": [variance_ratio, frequency_ratio],
        }
    return entry if hyper.kernel in BASE_KERNELS else entry | {"lengthscales": [], "parameters": values}


def _decode_hyperparameters(entry: Entry) -> Hyperparameters:
    hyper = Hyperparameters(
        kernel=entry["kernel"],
        gamma=entry["gamma"],
        kernel_parameters=tuple(entry.get("parameters") or entry["lengthscales"]),
        warp_curvature=entry["bend"],
        noise_std=entry["noise_deviation"],
    )
    return hyper.add_short_scale(*entry["detail"]) if entry["detail"] else hyper


def _encode_channel_state(state: ChannelState) -> Entry:
    return {
        "hyper": _encode_hyperparameters(state.hyper),
        "runs": len(state.screened_mask),
        "admitted": b64encode(np.packbits(state.inlier_mask).tobytes()).decode(),
        "seen": b64encode(np.packbits(state.screened_mask).tobytes()).decode(),
        "fitted_at": state.refit_run_count,
        "restarted_at": state.restart_run_count,
        "scale": [state.scale.unit, state.scale.knee],
    }


def _decode_channel_state(entry: Entry) -> ChannelState:
    def decode_mask(key: str) -> Mask:
        return np.unpackbits(np.frombuffer(b64decode(entry[key]), np.uint8), count=entry["runs"]).astype(bool)

    hyper = _decode_hyperparameters(entry["hyper"])
    scale = ValueScale(*entry.get("scale", ()))  # optional; the default is the identity
    masks = decode_mask("admitted"), decode_mask("seen")
    return ChannelState(hyper, *masks, entry["fitted_at"], entry["restarted_at"], scale)


def _decode_setting(parameter: Parameter, stored: Any) -> Any:
    return stored if isinstance(parameter, Float) else decode_choice(parameter, stored)


def decode_choice(parameter: Choice, stored: Any) -> Any:
    """The user's own object for a stored choice, if it is among theirs."""
    listed = round_trip_json(parameter.choices) if isinstance(stored, list | dict) else parameter.choices
    return parameter.choices[listed.index(stored)] if stored in listed else stored
