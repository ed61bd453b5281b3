"""The child process that downloads and converts a model, reporting in JSON lines on stdout."""

import errno
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.file_download import http_get
from huggingface_hub.hf_api import RepoFile
from huggingface_hub.utils._headers import build_hf_headers
from huggingface_hub.utils.tqdm import tqdm

from tyke.core.errors import ModelError, Problem
from tyke.models.embedded import names
from tyke.models.embedded.names import Hosted
from tyke.models.embedded.store import PARTIAL, amount

DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
CDN_TRIES = 3


def say(*fields: object) -> None:
    print(json.dumps(fields), flush=True)


class Bar:
    def __init__(self, label: str, total: int, done: int = 0) -> None:
        self.label, self.total, self.done = label, total, done
        self.advance(0)

    def advance(self, size: int) -> None:
        self.done += size
        say("progress", self.label, min(self.done, self.total - 1), self.total)

    def finish(self) -> None:
        say("progress", self.label, self.total, self.total)


class Download:
    """A model is made in `draft`, and moved to the folder above it when whole.

    Weights arrive in a folder beside it, which outlives a run that is cut off.
    """

    def __init__(self, source: Hosted, draft: Path, token: str | bool) -> None:
        self.token = token
        self.source, self.draft, self.partial = source, draft, draft.with_name(PARTIAL)
        # With no network this fails at once, where the listing would be retried for half a minute.
        hub.get_session().head(hub.constants.ENDPOINT, timeout=30)
        tree = hub.list_repo_tree(source.repo, recursive=True, token=token)
        self.listing = {file.path: file for file in tree if isinstance(file, RepoFile)}

    def run(self) -> None:
        ggufs = [file for file in self.listing if file.endswith(".gguf")]
        weights = [f for f in self.listing if f.startswith("model") and f.endswith(".safetensors")]
        if parts := self.source.pick(ggufs):
            files = self._download(parts)
        elif weights and not self.source.file:
            files = self._convert(weights)
        else:
            has = f"It has {', '.join(ggufs[:12])}." if ggufs else "Name one that has GGUF files."
            raise ModelError(f"{self.source.repo} has no such model file. {has}", "missing")
        for name in sorted(files, reverse=True):  # a first part vouches for the others
            self._keep(files[name], self.draft.parent / name)
        # What is left belongs to the repository's other models, or to files that it has replaced.
        others = {self._part(name) for name in self.listing if name not in (parts or weights)}
        for part in set(self.partial.glob("*")) - others:
            part.unlink()

    def _convert(self, weights: list[str]) -> dict[str, Path]:
        from tyke.models.embedded import convert

        repo, total = self.source.repo, sum(self.listing[file].size for file in weights)
        if (quant := self.source.quant.upper()) and quant not in convert.QUANTS:
            raise ModelError(f"{repo} can be converted to {', '.join(convert.QUANTS)} only.")
        files = {
            f: self._cached(f) or self._description(f) for f in DESCRIPTIONS if f in self.listing
        }
        family = convert.check(repo, files)
        quant = quant or family.quant
        files |= self._download(weights, spare=int(total * convert.QUANTS[quant]))
        target = self.draft / f"{repo.partition('/')[2]}-{quant}.gguf"
        size = convert.size(files, quant)
        say("notice", f"Converting {repo} to {quant} ({amount(size)}), once.")
        bar = Bar(f"Converting to {quant}", size)
        convert.convert(files, target, quant, bar.advance)
        bar.finish()
        return {target.name: target}

    def _download(self, wanted: list[str], spare: int = 0) -> dict[str, Path]:
        files = {name: path for name in wanted if (path := self._cached(name))}
        missing = [name for name in wanted if name not in files]
        total = sum(self.listing[name].size for name in missing)
        have = sum(part.stat().st_size for part in map(self._part, missing) if part.exists())
        if (free := shutil.disk_usage(self.draft).free) < (needed := total - have + spare):
            raise _no_room(self.draft, f"it takes {amount(needed)}, with {amount(free)} free")
        if missing:
            site = hub.constants.ENDPOINT.partition("://")[2]
            size = f"the last {amount(total - have)} of {amount(total)}" if have else amount(total)
            say("notice", f"Downloading {self.source} ({size}) from {site}, once.")
            bar = Bar(f"Downloading {self.source.repo.partition('/')[2]}", total, have)
            files |= {name: self._get(name, bar) for name in missing}
            bar.finish()
        return files

    def _cached(self, name: str) -> Path | None:
        """The copy that another program left in Hugging Face's own cache."""
        found = hub.try_to_load_from_cache(self.source.repo, name)
        fits = isinstance(found, str) and os.path.getsize(found) == self.listing[name].size
        return Path(str(found)).resolve() if fits else None

    def _description(self, name: str) -> Path:
        return Path(
            hub.hf_hub_download(self.source.repo, name, local_dir=self.draft, token=self.token)
        )

    def _part(self, name: str) -> Path:
        """Named for its content, so that nothing is added to the start of another edition."""
        file = self.listing[name]
        edition = f"{name} {file.lfs.sha256 if file.lfs else file.blob_id}"
        return self.partial / hashlib.sha256(edition.encode()).hexdigest()[:24]

    def _get(self, name: str, bar: Bar) -> Path:
        class Relay(tqdm):
            def update(self, n: Any = 1) -> None:
                bar.advance(int(n))

        path, listed = self._part(name), self.listing[name]
        self.partial.mkdir(exist_ok=True)
        with path.open("ab") as file:
            if file.tell() < listed.size:
                http_get(  # hf_hub_download throws away what a broken download has brought
                    hub.hf_hub_url(self.source.repo, name),
                    file,
                    resume_size=file.tell(),
                    headers=build_hf_headers(token=self.token),
                    expected_size=listed.size,
                    tqdm_class=Relay,
                )
        with path.open("rb") as stored:
            digest = hashlib.file_digest(stored, "sha256").hexdigest()
        if listed.lfs and digest != listed.lfs.sha256:
            path.unlink()
            raise ModelError(f"{name} was damaged on its way here. Try again.", "outage")
        return path

    def _keep(self, path: Path, target: Path) -> None:
        if not path.is_relative_to(self.draft.parent):
            path, cached = self.draft / "copy", path
            try:
                path.hardlink_to(cached)
            except OSError:  # it is on another disk
                shutil.copyfile(cached, path)
        with path.open("rb+") as file:
            os.fsync(file.fileno())
        target.parent.mkdir(parents=True, exist_ok=True)
        path.replace(target)


def _fetch(source: Hosted, draft: Path) -> None:
    token = hub.get_token() if not hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN else None
    tries = 0
    while True:
        try:
            return Download(source, draft, token or False).run()
        except Exception as error:
            if not (refusal := _refusal(error)):
                raise
            if _is_from_cdn(refusal) and (tries := tries + 1) < CDN_TRIES:
                continue  # its signed address may have expired, and the hub gives a new one
            if not (token and refusal.response.status_code == 401):
                raise
            say("notice", "The hub refused your Hugging Face token. Trying without it.")
            token = None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The hub's client wraps what really happened."""
    while error:
        yield error
        error = error.__cause__


def _refusal(error: Exception) -> HfHubHTTPError | None:
    for cause in _causes(error):
        if isinstance(cause, HfHubHTTPError) and cause.response.status_code in (401, 403, 404, 451):
            return cause
    return None


def _is_from_cdn(error: HfHubHTTPError) -> bool:
    """The hub decides who may have a file, and then redirects to another host that has it."""
    url, endpoint = error.response.url, error.response.url.join(hub.constants.ENDPOINT)
    return url.netloc != endpoint.netloc


def _no_room(draft: Path, why: str) -> ModelError:
    return ModelError(
        f"No room for the model in {draft.parents[3]}: {why}. "
        "Free some space, or point XDG_CACHE_HOME at another disk."
    )


def _explained(error: Exception, source: Hosted, draft: Path) -> ModelError:
    if isinstance(error, ModelError):
        return error
    reason = (str(error) or repr(error)).splitlines()[0].rstrip(".")
    if refusal := _refusal(error):
        status = refusal.response.status_code
        if not _is_from_cdn(refusal):
            return ModelError(
                f"The hub refused {source.repo} (HTTP {status}). "
                "Check the name; for a gated or private model, set HF_TOKEN.",
                "missing",
            )
        reason = f"{refusal.response.url.host}, which has its files, answered {status}"
    for cause in _causes(error):
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            shutil.rmtree(draft.with_name(PARTIAL), ignore_errors=True)  # leave no disk full
            return _no_room(draft, str(cause.strerror))
    return ModelError(
        Problem.of_model(
            f"Could not fetch {source} from {hub.constants.ENDPOINT}: {reason}. "
            "Check the network and try again (what has arrived is kept), "
            "or choose another model"
        ),
        "outage",
    )


def main(name: str, draft: Path) -> None:
    source = names.parse(name)
    assert isinstance(source, Hosted)
    try:
        draft.mkdir()
        _fetch(source, draft)
    except Exception as error:  # the parent shows it in a line, whatever it is
        failure = _explained(error, source, draft)
        with suppress(BrokenPipeError):
            say("error", str(failure), failure.error_kind)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
