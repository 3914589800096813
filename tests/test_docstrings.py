"""Every public name has complete numpydoc, and its examples run."""

import doctest
import inspect
import re

import matplotlib
import pytest
from matplotlib import pyplot
from numpydoc.docscrape import NumpyDocString

import fastcondense as fc

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (fc, fc.plot, fc.kernels)
    for name in module.__all__
}
METHODS = {
    f"{name}.{method}": getattr(cls, method)
    for name, cls in PUBLIC.items()
    if inspect.isclass(cls)
    for method, value in inspect.getmembers(cls, inspect.isroutine)
    if method[0] != "_"
    and callable(value)
    and getattr(value, "__module__", "").startswith("fastcondense")
}


def entries(thing, *sections):
    parsed = NumpyDocString(inspect.getdoc(thing))
    found = [entry for section in sections for entry in parsed[section]]
    assert parsed["Summary"]
    assert all(entry.desc for entry in found)
    return found


@pytest.mark.parametrize("name", PUBLIC | METHODS)
def test_parameters_and_results_are_described(name):
    thing = (PUBLIC | METHODS)[name]
    signature = inspect.signature(getattr(thing, "py_func", thing))
    listed = entries(thing, "Parameters") or entries(thing, "Attributes")
    names = re.findall(r"\w+", " ".join(entry.name for entry in listed))
    assert sorted(names) == sorted(signature.parameters.keys() - {"self"})
    assert bool(entries(thing, "Returns")) == (
        not inspect.isclass(thing) and signature.return_annotation is not None
    )


@pytest.mark.parametrize("name", PUBLIC)
def test_examples_run(name):
    matplotlib.use("Agg")
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    pyplot.close("all")
    assert attempted
    assert not failed
