"""A Hub on loopback, with just what the real clients ask of it when they publish and load."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import yaml

USER, WRITE_TOKEN, READ_TOKEN = "owner", "hf_dummy_write", "hf_dummy_read"
DROP, ERROR_PAGE, RATE_LIMIT = "drop", "error page", "rate limit"
_REPO = r"(?P<name>[^/]+/[^/]+)"
_API = rf"/api/(?P<kind>model|dataset|space)s/{_REPO}"
_FILES = rf"/(?:(?P<kind>dataset|space)s/)?{_REPO}"


class Refusal(Exception):
    pass


@dataclass
class StoredRepo:
    private: bool = True
    files: dict = field(default_factory=lambda: {".gitattributes": b""})
    commits: int = 0

    @property
    def sha(self):
        return hashlib.sha1(
            repr(sorted((name, _git_hash(data)) for name, data in self.files.items())).encode()
        ).hexdigest()


class StandIn(ThreadingHTTPServer):
    """`faults` maps a part of a path to what its next requests meet: a status code, or one of the three above."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.faults, self.requests = {}, {}, {}, []
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()

    def environment(self, home):
        """What keeps a fresh process on loopback."""
        offline = dict.fromkeys(("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_EVALUATE_OFFLINE"), "0")
        quiet = {"HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        places = {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(home / "hub"),
            "NO_PROXY": "127.0.0.1",
        }
        return offline | quiet | places | {"HF_TOKEN": WRITE_TOKEN}


def _git_hash(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def _is_large(path):
    return path.endswith((".safetensors", ".parquet", ".png"))


def _large_file(data):
    return {"sha256": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 130}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self):
        path = unquote(urlsplit(self.path).path)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        self.extra = {}
        fault = next((queue.pop(0) for part, queue in self.server.faults.items() if part in path and queue), None)
        self.server.requests.append(path)
        if fault == DROP:
            return
        if fault == ERROR_PAGE:
            return self.send_error(503)
        try:
            if fault == RATE_LIMIT:
                self.extra = {"RateLimit": '"api";r=0;t=287', "RateLimit-Policy": '"fixed window";"api";q=1000;w=300'}
                raise Refusal(429, "TooManyRequests")
            if fault:
                raise Refusal(fault, "Planted")
            route = next(((call, match) for pattern, call in _ROUTES if (match := re.fullmatch(pattern, path))), None)
            if route is None:
                raise Refusal(404, "NoSuchRoute")
            status, content = 200, route[0](self, **route[1].groupdict())
        except Refusal as refusal:
            status, self.extra["X-Error-Code"] = refusal.args
            content = {"error": refusal.args[1], "url": self.server.url + "/owner/repo"}
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        if status == 200 and (wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
            status, data = 206, data[int(wanted[1]) : int(wanted[2] or len(data)) + 1]
        self.send_response(status)
        for name, value in (self.extra | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def check_token(self, name=None):
        if self.token not in (WRITE_TOKEN, READ_TOKEN):
            raise Refusal(401, "Unauthorized")
        if name and (self.token != WRITE_TOKEN or not name.startswith(f"{USER}/")):
            raise Refusal(403, "Forbidden")

    def repo(self, kind, name, write=False, revision=None):
        repo = self.server.repos.get((kind or "model", name))
        if repo is None:
            raise Refusal(404, "RepoNotFound")
        if write or repo.private:
            self.check_token(write and name)
        if revision not in (None, "main", repo.sha):
            raise Refusal(404, "RevisionNotFound")
        self.extra["X-Repo-Commit"] = repo.sha
        return repo

    def whoami(self):
        self.check_token()
        return {"name": USER, "orgs": []}

    def create(self):
        asked = json.loads(self.body)
        key = asked.get("type", "model"), f"{asked['organization']}/{asked['name']}"
        self.check_token(key[1])
        if key in self.server.repos:
            raise Refusal(409, "Conflict")
        self.server.repos[key] = StoredRepo(asked.get("visibility") == "private")
        return {"url": f"{self.server.url}/{key[1]}"}

    def auth_check(self, kind, name):
        return bool(self.repo(kind, name, write=True))

    def settings(self, kind, name):
        self.repo(kind, name, write=True).private = json.loads(self.body)["visibility"] == "private"

    def validate_yaml(self):
        header = yaml.safe_load(json.loads(self.body)["content"].split("---\n")[1])
        if not re.fullmatch(r"[\w.-]+(/[\w.-]+)?", header.get("base_model", "none")):
            raise Refusal(400, "InvalidBaseModel")
        return {}

    def info(self, kind, name, revision):
        repo = self.repo(kind, name, revision=revision)
        return {
            "id": name,
            "private": repo.private,
            "sha": repo.sha,
            "siblings": [
                {"rfilename": file, "blobId": _git_hash(data)}
                | ({"blobId": "0" * 40, "lfs": _large_file(data)} if _is_large(file) else {})
                for file, data in repo.files.items()
            ],
        }

    def entries(self, repo):
        folders = {file[: slash.start()] for file in repo.files for slash in re.finditer("/", file)}
        files = [
            {"type": "file", "path": file, "size": len(data), "oid": _git_hash(data)}
            for file, data in repo.files.items()
        ]
        return files + [{"type": "directory", "path": folder, "oid": "0" * 40} for folder in folders]

    def tree(self, kind, name, revision, folder):
        prefix, deep = f"{folder}/" if folder else "", "recursive=true" in self.path.lower()
        entries = [
            entry
            for entry in self.entries(self.repo(kind, name, revision=revision))
            if entry["path"].startswith(prefix)
        ]
        if not entries:
            raise Refusal(404, "EntryNotFound")
        return [entry for entry in entries if deep or "/" not in entry["path"].removeprefix(prefix)]

    def paths_info(self, kind, name):
        asked = re.findall("paths=([^&]*)", unquote(self.body.decode()))
        return [entry for entry in self.entries(self.repo(kind, name)) if entry["path"] in asked]

    def preupload(self, kind, name):
        files = self.repo(kind, name, write=True).files

        def known(path):
            return {"oid": hashlib.sha256(files[path]).hexdigest() if _is_large(path) else _git_hash(files[path])}

        return {
            "files": [
                {"path": path, "uploadMode": "lfs" if _is_large(path) else "regular", "shouldIgnore": False}
                | (known(path) if path in files else {})
                for path in (file["path"] for file in json.loads(self.body)["files"])
            ]
        }

    def lfs_batch(self, kind, name):
        self.repo(kind, name, write=True)
        objects = json.loads(self.body)["objects"]
        for one in objects:
            if one["oid"] not in self.server.blobs:
                one["actions"] = {"upload": {"href": f"{self.server.url}/lfs/{one['oid']}"}}
        return {"objects": objects}

    def lfs_put(self, oid):
        if hashlib.sha256(self.body).hexdigest() != oid:
            raise Refusal(400, "WrongHash")
        self.server.blobs[oid] = self.body

    def commit(self, kind, name):
        repo = self.repo(kind, name, write=True)
        for line in map(json.loads, self.body.splitlines()):
            key, value = line["key"], line["value"]
            if key == "deletedFile":
                del repo.files[value["path"]]
            elif key != "header":
                repo.files[value["path"]] = (
                    base64.b64decode(value["content"]) if key == "file" else self.server.blobs[value["oid"]]
                )
        repo.commits += 1
        return {"commitOid": repo.sha, "commitUrl": f"{self.server.url}/{name}/commit/{repo.sha}"}

    def resolve(self, kind, name, revision, file):
        files = self.repo(kind, name, revision=revision).files
        if file not in files:
            raise Refusal(404, "EntryNotFound")
        self.extra["ETag"] = f'"{_git_hash(files[file])}"'
        return files[file]


_ROUTES = [
    ("/api/whoami-v2", _Handler.whoami),
    ("/api/repos/create", _Handler.create),
    ("/api/validate-yaml", _Handler.validate_yaml),
    (f"{_API}/auth-check/write", _Handler.auth_check),
    (f"{_API}/settings", _Handler.settings),
    (f"{_API}/preupload/main", _Handler.preupload),
    (f"{_API}/commit/main", _Handler.commit),
    (f"{_API}/paths-info/[^/]+", _Handler.paths_info),
    (f"{_API}/tree/(?P<revision>[^/]+)(?:/(?P<folder>.*))?", _Handler.tree),
    (f"{_API}(?:/revision/(?P<revision>[^/]+))?", _Handler.info),
    (rf"{_FILES}\.git/info/lfs/objects/batch", _Handler.lfs_batch),
    (f"{_FILES}/resolve/(?P<revision>[^/]+)/(?P<file>.+)", _Handler.resolve),
    ("/lfs/(?P<oid>[0-9a-f]+)", _Handler.lfs_put),
]
