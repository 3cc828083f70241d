"""Stages through the team's DVC remote, so that each is run once, by whichever job is first."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc.stage.cache import StageCache, _get_stage_hash
from ruamel.yaml import YAML

from dwellings.errors import DwellingsError
from dwellings.project.project import Project
from dwellings.project.tools import dvc, own_path
from dwellings.storage.writer import atomic


class TeamRunCache(StageCache):
    """DVC's own copies every entry at each call, and tries just one of a stage's, at random."""

    def pull(self, *_: Any) -> list[Any]:
        return []

    def _load(self, stage: Any) -> Any:
        return self.first_pushed(stage) or super()._load(stage)

    def first_pushed(self, stage: Any) -> Any:
        """The same entry for every job, of those whose outputs are on the remote."""
        key, files = _get_stage_hash(stage), self.repo.cloud.get_remote_odb()
        remote, there, here = self._folders(key)
        for file in sorted(remote.find(there)) if remote.exists(there) else ():
            here.mkdir(parents=True, exist_ok=True)
            remote.get_file(file, str(here / remote.name(file)))
            entry = self._load_cache(key, remote.name(file))
            if entry and all(files.exists(out["md5"]) for out in entry["outs"]):
                return entry
        return None

    def announce(self, stage: Any) -> None:
        remote, there, here = self._folders(_get_stage_hash(stage))
        for entry in here.iterdir():
            remote.put_file(str(entry), remote.join(there, entry.name))

    def _folders(self, key: str) -> tuple[Any, str, Path]:
        """The remote's file system, and a stage's folder of entries there and here."""
        root = self.repo.cloud.get_remote_odb(hash_name="md5-dos2unix")
        there = root.fs.join(root.path, "runs", key[:2], key)
        root.fs.fs.invalidate_cache()  # S3's listings are kept, and another job may have pushed
        return root.fs, there, Path(self._get_cache_dir(key))


def pull_outputs(project: Project) -> None:
    """DVC never looks in the run cache for a stage that dvc.lock lists, even with no outputs."""
    dvc(project, "pull", "--allow-missing")
    unavailable = [
        name
        for name, stage in _locked(project).get("stages", {}).items()
        if not all((project.root / out["path"]).exists() for out in stage.get("outs", []))
    ]
    _unlock(project, unavailable)


def reproduce_shared(project: Project, name: str) -> None:
    """If another job pushed the same stage meanwhile, its result counts, and ours is dropped."""
    os.environ["PATH"] = own_path()
    try:
        if not _reproduce(project, name):
            _unlock(project, [name])
            _reproduce(project, name)
    except DvcException as error:
        raise DwellingsError(f"{error}: {error.__cause__ or 'see above'}") from error


def _reproduce(project: Project, name: str) -> bool:
    """Whether the outputs are now the team's."""
    with Repo(str(project.root)) as repository:
        cache = repository.stage_cache = TeamRunCache(repository)
        target = f"{project.root / 'dvc.yaml'}:{name}"
        for stage in repository.reproduce(target, single_item=True, pull=True):
            repository.push(target)  # before the entry that promises them
            if first := cache.first_pushed(stage):
                theirs = {out["md5"] for out in first["outs"]}
                return theirs == {out.hash_info.value for out in stage.outs}
            cache.announce(stage)
    return True


def _locked(project: Project) -> dict:
    file = project.root / "dvc.lock"
    return (YAML().load(file) if file.exists() else None) or {}


def _unlock(project: Project, stages: Collection[str]) -> None:
    if stages:
        lock = _locked(project)
        for name in stages:
            del lock["stages"][name]
        with atomic(project.root / "dvc.lock") as draft:
            YAML().dump(lock, draft)
