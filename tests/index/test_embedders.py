"""Embedders other than the default: each is used as it was trained, and their vectors never mix."""

import json
import shutil
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from os import environ
from pathlib import Path
from subprocess import run

import pytest

from afterword import Memory
from afterword.core.ids import stable_id

from rig import embedders
from support import BIN, FACT, QUESTION, ROOT, configure

POOLING, PROMPTS = "1_Pooling/config.json", "config_sentence_transformers.json"
E5_PREFIXES = 'embedder_query_prefix = "query: "\nembedder_passage_prefix = "passage: "\n'
CASES = [line.split("\t") for line in (ROOT / "tests/samples/languages.tsv").read_text("utf-8").splitlines()]


@pytest.fixture
def folder(vectors, models, tmp_path, monkeypatch):
    """A copy of the default model, in use, with one memory embedded."""
    (snapshot,) = models.glob("models--Xenova--all-MiniLM-L6-v2/snapshots/*")
    monkeypatch.setenv("AFTERWORD_EMBEDDER", str(copy := shutil.copytree(snapshot, tmp_path / "model")))
    (copy / "1_Pooling").mkdir()
    with Memory() as memory:
        memory.remember(FACT)
        memory.index()
    return copy


def in_use():
    with Memory() as memory:
        return memory._call.embedder()


def embedded():
    with Memory() as memory:
        return memory.status().embedded


def likeness():
    """The cosine of the question and the memory, once all is embedded."""
    with Memory() as memory:
        memory.index()
    return in_use().embed(QUESTION).vector @ in_use().embed(FACT, is_passage=True).vector


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("file", "config", "setting"),
    [
        (POOLING, {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, 'pooling = "cls"'),
        (POOLING, {"pooling_mode_lasttoken": True}, 'pooling = "lasttoken"'),
        (POOLING, {"pooling_mode": "max"}, 'pooling = "max"'),
        (PROMPTS, {"prompts": {"query": "query: "}}, 'query_prefix = "query: "'),
        (PROMPTS, {"prompts": {"passage": "passage: "}}, 'passage_prefix = "passage: "'),
        (PROMPTS, {"prompts": {"query": "", "document": "text: "}}, 'passage_prefix = "text: "'),
    ],
)
def test_a_models_own_files_and_the_settings_both_say_how_it_embeds(file, config, setting, folder):
    plain = likeness()
    (folder / file).write_text(json.dumps(config))
    assert embedded() == 0
    assert (own := likeness()) != plain
    (folder / file).unlink()
    configure(f"embedder_{setting}")
    assert embedded() == 1
    assert likeness() == own


@pytest.mark.heavy
def test_a_setting_overrides_the_models_files(folder):
    plain = likeness()
    (folder / POOLING).write_text('{"pooling_mode_cls_token": true}')
    configure('embedder_pooling = "mean"')
    assert likeness() == plain


@pytest.mark.heavy
def test_a_model_with_a_damaged_file_is_not_used_and_search_goes_on(folder, memory):
    (folder / POOLING).write_text('{"pooling_mode_cls')
    assert memory.status().vectors == "off"
    assert memory.search(QUESTION).hits[0].text == FACT


def test_the_default_models_vectors_are_stored_under_the_digest_of_its_weights(vectors, models, memory, home):
    memory.remember(FACT)
    memory.index()
    (weights,) = models.glob("models--Xenova--all-MiniLM-L6-v2/snapshots/*/onnx/model_quantized.onnx")
    name = stable_id("v", weights.resolve().name, str(weights.stat().st_size))
    assert [path.name for path in (home / "cache").glob("p*/*/*/vectors/*")] == [name]


@pytest.fixture
def hub(folder, tmp_path):
    """Serve the model in `folder` as a hub does, and yield a function that runs `afterword index`."""
    failing = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            if "/tree/" in self.path:
                names = (path.relative_to(folder).as_posix() for path in folder.rglob("*.*"))
                data = json.dumps(
                    [{"type": "file", "path": n, "size": 1, "oid": "0"} for n in names]
                ).encode()
            elif (file := folder / self.path.split("/", 5)[-1]).is_file() and file.suffix not in failing:
                data = file.read_bytes()
            else:
                return self.send_error(403)
            self.send_response(200)
            self.send_header("Content-Length", str(len(data)))
            self.send_header("ETag", sha1(data).hexdigest())
            self.send_header("X-Repo-Commit", "a" * 40)
            self.end_headers()
            return self.command == "HEAD" or self.wfile.write(data)

        do_HEAD = do_GET

    def index(fails=""):
        failing[:] = [fails]
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "PYTHONPATH": str(ROOT / "src")}
        return run([BIN / "afterword", "index"], env=environ | env, capture_output=True, text=True).stderr

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AFTERWORD_EMBEDDER", "acme/small")
        patch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield index
        server.shutdown()


@pytest.mark.heavy
def test_a_download_brings_the_models_own_files_and_only_its_quantised_weights(hub, folder, tmp_path):
    (folder / POOLING).write_text('{"pooling_mode_cls_token": true}')
    (folder / PROMPTS).write_text('{"prompts": {"query": "q: "}}')
    (folder / "onnx/model_quantized.onnx").rename(folder / "onnx/model_quint8_avx2.onnx")
    (folder / "onnx/model.onnx").write_text("four times as large")
    hub()
    assert embedded() == 1
    assert in_use().recipe == ("cls", "q: ", "")
    assert [path.name for path in (tmp_path / "hub").rglob("*.onnx")] == ["model_quint8_avx2.onnx"]


@pytest.mark.heavy
def test_a_download_that_fails_midway_says_so_and_can_be_finished(hub):
    assert "acme/small could not be downloaded" in hub(fails=".onnx")
    hub()
    assert embedded() == 1


@pytest.mark.heavy
def test_a_conflict_model_is_downloaded_with_its_labels_only_once_it_is_chosen(hub, folder, tmp_path):
    (folder / "config.json").write_text("{}")
    hub()
    assert [path.name for path in (tmp_path / "hub").glob("models--*")] == ["models--acme--small"]
    configure('conflict_model = "acme/nli"')
    hub()
    fetched = {path.name for path in (tmp_path / "hub").glob("models--acme--nli/snapshots/**/*.*")}
    assert fetched == {"config.json", "tokenizer.json", "model_quantized.onnx"}


@pytest.mark.heavy
def test_a_model_without_onnx_weights_is_said_to_have_none(hub, folder):
    shutil.rmtree(folder / "onnx")
    assert "acme/small has no ONNX weights" in hub()


@pytest.fixture(scope="session")
def e5():
    return embedders.fetch(embedders.E5)


@pytest.fixture(scope="session")
def multilingual():
    return embedders.fetch(embedders.MULTILINGUAL)


def assert_each_token_has_its_word():
    """Words get their weights by these counts, and all weigh alike if the counts don't add up."""
    embedder = in_use()
    for text in (QUESTION, "why's `retry_limit`, in a/b.py (v1.10), -1?", "हिन्दी में", *(c[2] for c in CASES)):
        assert sum(size for _, size in embedder.pieces(text)) == len(embedder.embed(text).tokens), text
    banana = embedder.embed("banana").tokens[0]
    pieces, tokens = embedder.pieces(text := "so, (one) banana: why?"), embedder.embed(text).tokens
    assert [word for word, size in pieces for _ in range(size)][(tokens @ banana).argmax()] == "banana"


@pytest.mark.heavy
def test_a_prefix_moves_no_token_away_from_its_word(folder):
    configure('embedder_query_prefix = "Represent this sentence for searching relevant passages: "')
    assert_each_token_has_its_word()


@pytest.mark.real
def test_e5_finds_a_paraphrase_with_its_prefixes(e5, vectors, monkeypatch):
    monkeypatch.setenv("AFTERWORD_EMBEDDER", e5)
    configure(E5_PREFIXES)
    assert_each_token_has_its_word()
    with Memory() as memory:
        for text in (
            "Logs are kept for a month.",
            "Customers are charged through Stripe.",
            "Photos are shrunk on upload.",
        ):
            memory.remember(text)
        memory.index()
        assert "Stripe" in memory.search("which payment provider?").hits[0].text


@pytest.mark.real
def test_e5_does_not_take_every_approach_for_a_dead_end(e5, vectors, monkeypatch):
    monkeypatch.setenv("AFTERWORD_EMBEDDER", e5)
    configure(E5_PREFIXES)
    with Memory() as memory:
        memory.remember("Tried a longer timeout for uploads, but it failed.", kind="dead-end")
        memory.index()
        assert "timeout" in memory.tried("let uploading wait longer before timing out").text
        assert "timeout" not in memory.tried("show a progress bar beside the uploads").text


@pytest.mark.real
def test_sentencepiece_tokens_line_up_with_their_words(multilingual, vectors, monkeypatch):
    monkeypatch.setenv("AFTERWORD_EMBEDDER", multilingual)
    configure(E5_PREFIXES)
    assert_each_token_has_its_word()


def answered_first():
    """For each language, how many questions have their own note first among that language's notes."""
    found = {}
    for language in dict.fromkeys(case[0] for case in CASES):
        cases = [case[1:] for case in CASES if case[0] == language]
        with Memory(project=language) as memory:
            for note, _ in cases:
                memory.remember(note)
            memory.index()
            firsts = [(memory.search(question, k=1).hits, note) for note, question in cases]
        found[language] = sum(bool(hits) and hits[0].text == note for hits, note in firsts)
    print(Path(in_use().name).name, found)
    return sum(found.values())


@pytest.mark.real
def test_the_multilingual_model_answers_more_questions_in_other_languages(multilingual, vectors, monkeypatch):
    by_default = answered_first()
    monkeypatch.setenv("AFTERWORD_EMBEDDER", multilingual)
    assert answered_first() >= by_default + 10
