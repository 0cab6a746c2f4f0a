"""Checks that zones change nothing for the code inside them. It needs only the standard library."""

import sys

import stackline
from stackline import current_labels, labels, zone

assert "asyncio" not in sys.modules

import asyncio  # noqa: E402
import contextlib  # noqa: E402
import contextvars  # noqa: E402
import gc  # noqa: E402
import inspect  # noqa: E402
import pickle  # noqa: E402
import unittest  # noqa: E402
import weakref  # noqa: E402
from concurrent.futures import ThreadPoolExecutor  # noqa: E402

native_only = unittest.skipIf(stackline.unavailable_reason, "there is no extension")


@zone
def add(a: int, b: int = 1) -> int:
    """Adds."""
    return a + b


def talk(log):
    try:
        log.append((yield 1))
        yield 2
    except KeyError:
        yield "caught"
    finally:
        log.append("closed")
    return "result"


async def talk_slowly(log):
    try:
        log.append((yield 1))
        await asyncio.sleep(0)
        yield 2
    except KeyError:
        yield "caught"
    finally:
        await asyncio.sleep(0)
        log.append("closed")


class Decorators(unittest.TestCase):
    def test_a_function_keeps_its_face(self):
        self.assertEqual((add(1), add(1, b=3), add.__name__, add.__doc__), (2, 4, "add", "Adds."))
        self.assertEqual(str(inspect.signature(add)), "(a: int, b: int = 1) -> int")
        self.assertIs(pickle.loads(pickle.dumps(add)), add)

    def test_a_function_keeps_its_kind(self):
        self.assertTrue(inspect.iscoroutinefunction(zone("kind")(asyncio.sleep)))
        self.assertTrue(inspect.isgeneratorfunction(zone("kind")(talk)))
        self.assertTrue(inspect.isasyncgenfunction(zone("kind")(talk_slowly)))

    def test_methods(self):
        class Thing:
            plain = zone("method")(lambda self: self)
            of_class = zone("method")(classmethod(lambda cls: cls))
            static = zone("method")(staticmethod(lambda: 3))

        thing = Thing()
        self.assertEqual((thing.plain(), thing.of_class(), thing.static()), (thing, Thing, 3))

    def test_a_generator_behaves_as_it_did(self):
        def story(function):
            log = []
            first, second, third = function(log), function(log), function(log)
            log += [next(first), first.send("sent"), first.throw(KeyError())]
            with self.assertRaises(StopIteration) as stop:
                next(first)
            log += [stop.exception.value, next(second), second.close(), next(third)]
            with self.assertRaises(OSError):
                third.throw(OSError())
            return log

        self.assertEqual(story(zone("talk")(talk)), story(talk))

    def test_a_generator_keeps_no_item_alive(self):
        def make():
            yield set()

        items = zone("make")(make)()
        self.assertIsNone(weakref.ref(next(items))())

    def test_an_async_generator_behaves_as_it_did(self):
        def story(function):
            log, kept = [], []

            async def main():
                asyncio.get_running_loop().set_exception_handler(lambda _, what: log.append(what))
                first, second, third = function(log), function(log), function(log)
                log.extend([await first.asend(None), await first.asend("sent")])
                log.extend([await first.athrow(KeyError()), [item async for item in first]])
                log.extend([await second.asend(None), await second.aclose()])
                kept.extend([third, await third.asend(None)])  # For the loop to close.

            asyncio.run(main())
            return log

        self.assertEqual(story(zone("talk slowly")(talk_slowly)), story(talk_slowly))

    def test_a_coroutine_returns_and_is_cancelled(self):
        sleep = zone("sleep")(asyncio.sleep)

        async def main():
            with self.assertRaises(asyncio.TimeoutError):
                await asyncio.wait_for(sleep(100), 0.01)
            return await sleep(0, "result")

        self.assertEqual(asyncio.run(main()), "result")


class Blocks(unittest.TestCase):
    def test_an_exception_passes_through(self):
        with self.assertRaises(KeyError), zone("raises"), stackline.span("span"):
            raise KeyError

    def test_an_exit_stack_takes_a_zone(self):
        with contextlib.ExitStack() as stack:
            self.assertIsInstance(stack.enter_context(zone("stacked")), stackline.Zone)

    def test_an_end_too_many_does_nothing(self):
        with zone("around"):
            self.assertFalse(zone("never begun").__exit__(None, None, None))

    def test_nothing_leaks(self):
        def churn():
            for _ in range(1000):
                with zone("churn", text="x", color=1), zone("churn"), labels(a=1):
                    stackline.span("churn span").end()

        churn()
        before = sys.getallocatedblocks()
        churn()
        self.assertLess(sys.getallocatedblocks() - before, 100)

    def test_an_abandoned_task_is_freed(self):
        async def stuck():
            with zone("abandoned"), labels(a=1):
                await asyncio.Future()

        async def main():
            asyncio.get_running_loop().set_exception_handler(lambda *_: None)
            task = weakref.ref(asyncio.ensure_future(stuck()))
            await asyncio.sleep(0)
            with labels(a=2):
                gc.collect()
                return task(), current_labels()

        self.assertEqual(asyncio.run(main()), (None, {"a": "2"}))

    @native_only
    def test_any_text_is_a_name(self):
        with zone("é \udc80"), labels({"\0": "\udc80"}):
            self.assertTrue(zone("é \udc80").is_on)

    @native_only
    def test_a_subsystem_goes_off_inside_its_zone(self):
        with zone("switched", subsystem="noisy"):
            stackline.enable_subsystem("noisy", False)
            with zone("switched", subsystem="noisy") as inner:
                self.assertFalse(inner.is_on)

    @native_only
    def test_wrong_arguments_are_named(self):
        for call, error, words in [
            (lambda: zone(3), TypeError, "name must be a str"),
            (lambda: zone(), TypeError, "1 positional argument"),
            (lambda: zone("a", subsystem=None), TypeError, "subsystem must be a str"),
            (lambda: zone("a", text=b""), TypeError, "text must be a str"),
            (lambda: zone("a", colour=1), TypeError, "colour"),
            (lambda: zone("a", color=-1), ValueError, "color must be"),
            (lambda: zone("a")(int), TypeError, "decorates a function"),
            (lambda: stackline.Zone(), TypeError, "call stackline.zone"),
            (lambda: stackline.counter("a", "1"), TypeError, "real number"),
            (lambda: labels({1: 2}), TypeError, "must be a str"),
        ]:
            self.assertRaisesRegex(error, words, call)


class Labels(unittest.TestCase):
    def test_they_nest(self):
        with labels({"a.b": 1}, c="x"):
            with labels(c=None, d=2.5):
                self.assertEqual(current_labels(), {"a.b": "1", "d": "2.5"})
            self.assertEqual(current_labels(), {"a.b": "1", "c": "x"})
        self.assertEqual(current_labels(), {})

    @native_only
    def test_a_copied_context_leaves_none_behind(self):
        def inside():
            with labels():
                return stackline._core.swap_labels(b"a\0001\0")

        with labels(a=1):
            context = contextvars.copy_context()
        self.assertEqual(context.run(inside), b"a\0001\0")
        self.assertEqual(stackline._core.swap_labels(b""), b"")


def thread_labels():
    """Those that samples would get."""
    packed = stackline._core.swap_labels(b"")
    stackline._core.swap_labels(packed)
    return packed


@native_only
class Tasks(unittest.TestCase):
    def test_a_context_brings_its_labels_wherever_it_runs(self):
        with labels(a=1):
            context = contextvars.copy_context()
        with ThreadPoolExecutor() as pool:
            self.assertEqual(pool.submit(context.run, thread_labels).result(), b"a\0001\0")
        with labels(b=2):
            self.assertEqual(contextvars.Context().run(thread_labels), b"")
            self.assertRaises(ZeroDivisionError, context.run, divmod, 1, 0)
            self.assertEqual(thread_labels(), b"b\0002\0")
        self.assertRaisesRegex(TypeError, "missing 1 required", context.run)

    def test_an_executor_gets_them_however_it_is_called(self):
        async def main():
            run = asyncio.get_running_loop().run_in_executor
            with labels(a=1):
                self.assertRaises(TypeError, run, None, asyncio.sleep)
                self.assertRaises(TypeError, run, None)
                found = await run(None, thread_labels), await run(func=thread_labels, executor=None)
            return *found, await run(None, thread_labels), str(inspect.signature(run))

        expected = b"a\0001\0", b"a\0001\0", b"", "(executor, func, *args)"
        self.assertEqual(asyncio.run(main(), debug=True), expected)

    def test_tasks_in_python_are_followed_too(self):
        async def job(value):
            with zone("in python"), labels(a=value):
                await asyncio.sleep(0)
                return thread_labels()

        async def main():
            return await asyncio.gather(*[asyncio.tasks._PyTask(job(value)) for value in "xy"])

        self.assertEqual(asyncio.run(main()), [b"a\0x\0", b"a\0y\0"])

    def test_finished_tasks_leave_nothing(self):
        @zone("streamed")
        async def stream():
            yield await asyncio.sleep(0)

        async def job():
            with zone("job"), labels(a=1):
                await asyncio.create_task(asyncio.sleep(0))
                return [item async for item in stream()]

        async def main():
            for _ in range(500):
                await asyncio.create_task(job())
            gc.collect()
            return sys.getallocatedblocks()

        self.assertLess(-asyncio.run(main()) + asyncio.run(main()), 100)

    @unittest.skipIf(sys.version_info < (3, 14), "it has no concurrent.interpreters")
    def test_an_interpreter_with_its_own_gil_is_left_alone(self):
        from concurrent import interpreters

        other = interpreters.create()
        with labels(a=1):
            other.exec("import asyncio; assert asyncio.run(asyncio.sleep(0.001, 7)) == 7")
        other.close()


print("fallback" if stackline.unavailable_reason else "native")
unittest.main()
