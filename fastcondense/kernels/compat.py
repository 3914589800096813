"""Every use of Numba's internals, besides the SIMD intrinsics: how kernels are linked and cached.

Numba optimises each function and makes machine code of it, and then does both again inside every
caller. Here a *piece* stays as plain IR until a kernel takes it in, and a kernel that calls another
is linked to that one's machine code. So each loop is compiled once.

If the internals change, pieces and kernels compile as plain Numba functions, uncached.
"""

import contextlib
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from fastcondense.kernels import interrupts
from fastcondense.kernels.cache import Entries, source_digest

try:
    from numba.core import event
    from numba.core.caching import NullCache
    from numba.core.codegen import JITCodeLibrary
    from numba.core.compiler import Compiler, CompileResult
    from numba.core.runtime import rtsys
    from numba.core.serialize import dumps
    from numba.misc.appdirs import user_cache_dir

    _HOOKS = "_optimize_functions _optimize_final_module _finalize_final_module"
    _HOOKS += " _verify_declare_only_symbols _get_module_for_linking"
    _KNOWN = all(hasattr(JITCodeLibrary, hook) for hook in _HOOKS.split())
except ImportError:
    _KNOWN, NullCache, JITCodeLibrary, Compiler = False, object, object, object

_CHANGED = (AttributeError, KeyError, TypeError, ValueError)  # How changed internals would fail.
_UNUSED = ("inline_closure_likes", "nopython_rewrites")  # For closures and array expressions.
_WORD = ir.IntType(64)
_BY_ADDRESS = ir.FunctionType(_WORD, [_WORD] * 3)

_kernels: dict[str, Any] = {}  # Dispatchers, by name.
_machine_code: dict[Any, tuple[str, Any, str]] = {}  # By library: its kernel, signature and symbol.


class _Library(JITCodeLibrary):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.called: dict[Any, None] = {}  # The libraries of the kernels that it calls, in order.

    def add_linking_library(self, library: Any) -> None:
        library._ensure_finalized()
        if library in _machine_code:
            self.called[library] = None
        else:
            self.called.update(getattr(library, "called", {}))
            super().add_linking_library(library)

    def _optimize_functions(self, module: Any) -> None:
        """The passes over the whole kernel will do."""
        module.data_layout = str(self._codegen.target_data)


class _Piece(_Library):
    codegen = SimpleNamespace(set_env=lambda *_: None)  # It has no machine code to tell.

    def finalize(self) -> None:
        for library in dict.fromkeys(self._linking_libraries):
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage.name == "external":
                function.linkage = "linkonce_odr"  # The kernel keeps no copy that it has inlined.
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        return self._final_module

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _Kernel(_Library):
    def add_ir_module(self, module: Any) -> None:
        """The wrapper that unpacks Python's arguments is long, and not worth optimising."""
        for function in module.functions if module.name == "wrapper" else ():
            if not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager(opt=2)
        passes.run(self._final_module, builder)

    def _verify_declare_only_symbols(self) -> None:
        """Those of other kernels are found as the machine code is loaded."""

    def _get_module_for_linking(self) -> Any:
        """A user's own function gets all the code, as it may be cached and loaded without ours."""
        module = super()._get_module_for_linking().clone()
        for library in self.called:
            module.link_in(library._get_module_for_linking(), preserve=True)
        return module


class _PieceCompiler(Compiler):
    library = _Piece

    def define_pipelines(self) -> Any:
        interrupts.deliver()
        function = self.state.func_id
        # Symbols hold this number, and must be the same in every process that shares the cache.
        function.unique_id = (
            int(source_digest(function.modname.rpartition(".")[2]), 16) + function.firstlineno
        )
        self.state.library = self.library(self.state.targetctx.codegen(), function.func_qualname)
        self.state.library.enable_object_caching()
        pipelines = super().define_pipelines()
        for pipeline in pipelines if not self.state.flags.auto_parallel.enabled else ():
            pipeline.passes = [each for each in pipeline.passes if each[0].name() not in _UNUSED]
        return pipelines


class _KernelCompiler(_PieceCompiler):
    library = _Kernel


AS_PIECE = {"pipeline_class": _PieceCompiler} if _KNOWN else {}


class KernelCache(NullCache):
    """The compiled forms of one kernel, one entry for each signature and processor."""

    def __init__(self, module: str, name: str) -> None:
        self._name = f"{module}.{name}"
        self._entries = Entries(module, name, Path(user_cache_dir("numba", appauthor=False)))

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(*_CHANGED):
            content = self._entries.read(_build(signature, context))
            called, reduced = pickle.loads(content) if content else ((), None)
            if reduced and all(_provides(*each) for each in called):
                # Numba would also load its whole compiler here, which takes longer than a fit.
                rtsys.initialize(context)
                return self._noted(signature, CompileResult._rebuild(context, *reduced))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(*_CHANGED):
            library = self._noted(signature, compiled).library
            if not library.has_dynamic_globals:  # Addresses hold only in this process.
                content = [_machine_code[each] for each in library.called], compiled._reduce()
                self._entries.write(_build(signature, compiled.target_context), dumps(content))

    def _noted(self, signature: Any, compiled: Any) -> Any:
        _machine_code[compiled.library] = self._name, signature, compiled.fndesc.mangled_name
        return compiled


def _build(signature: Any, context: Any) -> str:
    processor, checked = context.codegen().magic_tuple(), numba.config.BOUNDSCHECK
    return repr((signature, processor, checked, sys.version, numba.__version__))


def _provides(name: str, signature: Any, symbol: str) -> bool:
    """Load or compile a kernel, and say whether it has the symbol that its caller was linked to."""
    _kernels[name].compile(signature)
    return _kernels[name].overloads[tuple(signature)].fndesc.mangled_name == symbol


def cached_kernel(function: Any, **options: Any) -> Any:
    if not _KNOWN:
        return numba.njit(**options)(function)
    dispatcher = numba.njit(pipeline_class=_KernelCompiler, **options)(function)
    dispatcher._cache = KernelCache(function.__module__, function.__qualname__)
    dispatcher.compile = interrupts.held()(dispatcher.compile)
    _kernels[f"{function.__module__}.{function.__qualname__}"] = dispatcher
    return dispatcher


def on_compile(callback: Callable[[Any, bool], None]) -> None:
    """Call back with each kernel's function as Numba starts (True) and ends compiling it."""
    if not _KNOWN:
        return

    def tell(compilation: Any, starts: bool) -> None:
        if isinstance(getattr(compilation.data["dispatcher"], "_cache", None), KernelCache):
            callback(compilation.data["dispatcher"].py_func, starts)

    class Listener(event.Listener):
        def on_start(self, compilation: Any) -> None:
            tell(compilation, True)

        def on_end(self, compilation: Any) -> None:
            tell(compilation, False)

    event.register("numba:compile", Listener())


def binder(function: Any) -> Any:
    """For a jitted `function(a, b, *arguments)`, an intrinsic `bind(arguments)`.

    That returns two addresses, which hold until its caller returns: one for `call_address`, and the
    one to pass to it after `a` and `b`. The call gives 1 if the function raised, and else 0.
    """

    @intrinsic
    def bind(typing: Any, arguments: Any) -> Any:
        kinds = (numba.int64, numba.int64, *arguments)
        function.compile(kinds)
        callee = function.overloads[kinds]

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            context.add_linking_libs([callee.library])
            entry = ir.Function(builder.module, _BY_ADDRESS, builder.module.get_unique_name("part"))
            entry.linkage, inner = "internal", ir.IRBuilder(entry.append_basic_block())
            packed = inner.load(inner.inttoptr(entry.args[2], values[0].type.as_pointer()))
            unpacked = [inner.extract_value(packed, i) for i in range(len(arguments))]
            status, _ = context.call_internal_no_propagate(
                inner, callee.fndesc, callee.signature, [*entry.args[:2], *unpacked]
            )
            inner.ret(inner.zext(status.is_error, _WORD))
            with builder.goto_entry_block():
                slot = builder.alloca(values[0].type)
            builder.store(values[0], slot)
            addresses = [builder.ptrtoint(each, _WORD) for each in (entry, slot)]
            return context.make_tuple(builder, signature.return_type, addresses)

        return numba.types.UniTuple(numba.int64, 2)(arguments), emit

    return bind


@intrinsic
def call_address(typing: Any, address: Any, a: Any, b: Any, c: Any) -> Any:
    """Call the C function of three 64-bit words that is at this address."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.call(builder.inttoptr(values[0], _BY_ADDRESS.as_pointer()), values[1:])

    return numba.int64(*[numba.int64] * 4), emit
