"""Builds the definitions of a workspace: one asset group and one job for each monitor."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from assets.batches import gates_asset, incidents_asset, summary_asset
from assets.chores import roll_up_job, scan_job, upkeep_job
from assets.conformance import conformance_asset
from assets.findings import findings_asset
from assets.naming import Group, group_names
from assets.probes import probes_asset
from monitoring.config.workspace import Workspace
from sensors.arrivals import arrivals_sensor
from sensors.failures import failure_sensor
from sensors.fleet import Fleet
from sensors.schedules import roll_up_schedules, upkeep_schedule
from sensors.work import MONITOR_TAG, WORK_TAG, Work


class Factory:
    def __init__(self, fleet: Fleet) -> None:
        self.fleet, files = fleet, fleet.files()
        names = group_names({*files, *Workspace(fleet.root).monitor_files()})
        self.groups = {
            monitor: Group(monitor, names[monitor], fleet.load_if_valid(file))
            for monitor, file in files.items()
        }

    def definitions(self) -> dg.Definitions:
        fleet, assets, jobs = self.fleet, [], list[Any]()
        for group in self.groups.values():
            own = [make(fleet, group) for make in _batch_assets(group)]
            tags = Work(group.monitor, "batch").tags
            jobs.append(dg.define_asset_job(_job_name(group), own, run_tags=tags))
            assets += own
        if probes := [probes_asset(fleet, g) for g in self.groups.values() if _has_model(g)]:
            jobs.append(dg.define_asset_job("probes", probes, run_tags={WORK_TAG: "probes"}))
        jobs.append(scan_job(fleet))
        return dg.Definitions(
            assets=assets + probes,
            jobs=jobs,
            sensors=[
                arrivals_sensor(fleet, jobs, self.request, self.register),
                failure_sensor(fleet, self.monitors_of),
            ],
            schedules=[upkeep_schedule(upkeep_job(fleet)), *roll_up_schedules(roll_up_job(fleet))],
            # A process for each step would cost seconds of imports to save nothing.
            executor=dg.in_process_executor,
        )

    def request(self, work: Work, key: str | None = None) -> dg.RunRequest | None:
        if work.kind == "scan":
            config = {"ops": {"scan_source": {"config": {"monitor": work.monitor}}}}
            return dg.RunRequest(key, config, work.tags, job_name="scan")
        group = self.groups.get(work.monitor)
        if group and work.kind == "batch":
            name = _job_name(group)
            return dg.RunRequest(key, tags=work.tags, job_name=name, partition_key=work.batch)
        if group and _has_model(group):
            selection = [group.key("probes")]
            return dg.RunRequest(key, tags=work.tags, job_name="probes", asset_selection=selection)
        return None

    def register(self, instance: dg.DagsterInstance, monitor: str, batches: Sequence[str]) -> None:
        if batches and (group := self.groups.get(monitor)):
            instance.add_dynamic_partitions(str(group.partitions.name), batches)

    def monitors_of(self, run: dg.DagsterRun) -> list[str]:
        """A run from the asset graph has no tag. One for the whole fleet is one incident."""
        if monitor := run.tags.get(MONITOR_TAG):
            return [monitor]
        names = {key.path[0] for key in run.asset_selection or ()}
        own = [group.monitor for group in self.groups.values() if group.name in names]
        return own or list(self.groups)[:1]


def _job_name(group: Group) -> str:
    return f"{group.name}_batches"


def _has_model(group: Group) -> bool:
    return bool(group.config and group.config.model and group.config.model.runnable)


def _batch_assets(group: Group) -> list[Any]:
    duties = group.config and (
        group.config.conformance.packs or group.config.conformance.properties
    )
    always = [summary_asset, gates_asset, findings_asset, incidents_asset]
    return always + [conformance_asset] * bool(duties)
