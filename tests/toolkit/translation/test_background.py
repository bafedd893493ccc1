import asyncio
import threading
from concurrent.futures import wait
from pathlib import Path

import pytest
from fake_models import FakeModel

from seqedge import Translator
from seqedge.runtime.engine.decoders.cpu.decoder import CpuDecoder
from seqedge.runtime.errors import SourceTooLongError
from seqedge.runtime.tokenization import open_tokenizer
from seqedge.translator import translator_for

BUNDLE = Path(__file__).parents[2] / "bundles" / "format-2-int8"


def test_tasks_get_their_own_translations_and_errors():
    translator = Translator(BUNDLE)
    texts = ["red cat", "cat " * 70, "cat"]

    async def main():
        calls = (translator.translate_async(text, raw=True) for text in texts)
        return await asyncio.gather(*calls, return_exceptions=True)

    first, too_long, last = asyncio.run(main())
    assert (first[0].text, last[0].text) == ("blue dog", "dog")
    assert isinstance(too_long, SourceTooLongError)


def test_the_event_loop_goes_on_during_a_call():
    released = threading.Event()
    translator = translator_for(FakeModel(lambda text: "Ja." if released.wait(60) else "Nein."))

    async def main():
        call = asyncio.create_task(translator.translate_async("Yes."))
        await asyncio.sleep(0.01)
        released.set()
        return await call

    assert asyncio.run(main())[0].text == "Ja."


def test_cancelling_a_task_takes_its_sentences_out_of_the_engine(monkeypatch):
    translator, rows, step = Translator(BUNDLE, threads=1), [], CpuDecoder.start_step
    started, cancelled = threading.Event(), threading.Event()

    def held_step(decoder, feed, *rest):
        rows.append(len(feed.tokens))
        started.set()
        assert cancelled.wait(60)
        return step(decoder, feed, *rest)

    async def main():
        call = asyncio.create_task(translator.translate_async(["red cat"] * 3000, raw=True, beam=1))
        await asyncio.to_thread(started.wait, 60)
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
        cancelled.set()

    monkeypatch.setattr(CpuDecoder, "start_step", held_step)
    asyncio.run(main())
    assert [result.text for result in translator.translate(["cat"] * 9, raw=True, beam=1)] == ["dog"] * 9
    assert sum(rows) <= 64 + 9 * 2


def test_a_cancelled_future_counts_as_done():
    released = threading.Event()
    future = translator_for(FakeModel(lambda text: released.wait(60) and text)).submit("Yes.")
    assert future.cancel()
    released.set()
    assert wait([future], 60).done == {future}


def test_a_model_that_is_loading_holds_up_no_other(monkeypatch):
    loading, answered, waits = threading.Event(), threading.Event(), []

    def open_slowly(bundle):
        loading.set()
        waits.append(answered.wait(20))
        return open_tokenizer(bundle)

    monkeypatch.setattr("seqedge.runtime.models.seq2seq.open_tokenizer", open_slowly)
    slow = threading.Thread(target=Translator(BUNDLE).translate, args=["cat"])
    slow.start()
    assert loading.wait(20)
    assert translator_for(FakeModel()).translate("Go home.")[0].text == "Tb ubzr."
    answered.set()
    slow.join()
    assert waits == [True]
