"""Kernels from text. It is parsed, never evaluated."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn, get_type_hints

from pydantic import TypeAdapter, ValidationError

from kernelgap.errors import KernelgapError, SettingError, choices
from kernelgap.kernels.arccos import ArcCosine
from kernelgap.kernels.base import Kernel
from kernelgap.kernels.category import Category
from kernelgap.kernels.composite import Product, Sum
from kernelgap.kernels.fkl import FKL
from kernelgap.kernels.linear import Linear
from kernelgap.kernels.matern import Matern
from kernelgap.kernels.oscillators import SHO, Rotation
from kernelgap.kernels.periodic import Periodic
from kernelgap.kernels.piecewise import PiecewisePolynomial
from kernelgap.kernels.quasi_periodic import QuasiPeriodic
from kernelgap.kernels.rbf import RBF
from kernelgap.kernels.seasonal import Seasonal
from kernelgap.kernels.smooth_seasonal import SmoothSeasonal
from kernelgap.kernels.spectral_mixture import SpectralMixture
from kernelgap.kernels.trivial import Flat, RandomWalk
from kernelgap.observations import CYCLES

KERNELS: dict[str, partial[Any]] = {
    "arccos1": partial(ArcCosine, order=1),
    "arccos2": partial(ArcCosine, order=2),
    "category": partial(Category),
    "fkl": partial(FKL),
    "flat": partial(Flat),
    "linear": partial(Linear),
    "matern": partial(Matern),
    "matern12": partial(Matern, nu=0.5),
    "matern32": partial(Matern, nu=1.5),
    "matern52": partial(Matern, nu=2.5),
    "periodic": partial(Periodic),
    "piecewise1": partial(PiecewisePolynomial, q=1),
    "piecewise2": partial(PiecewisePolynomial, q=2),
    "quasi_periodic": partial(QuasiPeriodic),
    "random_walk": partial(RandomWalk),
    "rbf": partial(RBF),
    "rotation": partial(Rotation),
    "seasonal": partial(Seasonal),
    "sho": partial(SHO),
    "smooth_seasonal": partial(SmoothSeasonal),
    "spectral_mixture": partial(SpectralMixture),
}
WORDS: dict[str, Any] = {"null": None, "none": None, "true": True, "false": False, **CYCLES}
NUMBER = r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
TOKEN = re.compile(rf"""{NUMBER}(?![\w.])|[\w.]+|'[^']*'|"[^"]*"|`[^`]*`|\S""")
MAX_TOKENS, MAX_DEPTH = 2000, 30


class _Parser:
    """sum := product ("+" product)*;  product := term ("*" term)*;  term := "(" sum ")" | name ["(" arguments ")"]"""

    def __init__(self, text: str) -> None:
        self.text, self.at, self.depth = " ".join(text.split()), 0, 0
        self.tokens = [*((token[0], token.start()) for token in TOKEN.finditer(self.text)), ("", len(self.text))]
        if len(self.tokens) > MAX_TOKENS:
            raise SettingError(f"formula is past the limit of {MAX_TOKENS:,} words and signs")

    def fail(self, problem: str, at: int | None = None) -> NoReturn:
        place = self.tokens[self.at if at is None else at][1]
        raise SettingError(f"formula, at character {place + 1}: {problem}\n  {self.text}\n  {' ' * place}^")

    def expected(self, what: str) -> NoReturn:
        self.fail(f"expected {what}, not {repr(self.next) if self.next else 'the end'}")

    @property
    def next(self) -> str:
        return self.tokens[self.at][0]

    def take(self) -> str:
        self.at += 1
        return self.tokens[self.at - 1][0]

    def accept(self, sign: str) -> bool:
        return self.next == sign and bool(self.take())

    def nested(self, close: str, item: Callable[[], Any], several: bool = True) -> list[Any]:
        """What stands between brackets, of which the opening one has been taken."""
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self.fail("the brackets are nested too deeply")
        items = [] if several and self.next == close else [item()]
        while several and self.accept(","):
            items.append(item())
        if not self.accept(close):
            self.expected(f"',' or {close!r}" if several else f"'+', '*' or {close!r}")
        self.depth -= 1
        return items

    def sum(self) -> Kernel:
        start, terms = self.at, [self.product()]
        while self.accept("+"):
            terms.append(self.product())
        return self.joined(Sum, terms, start)

    def product(self) -> Kernel:
        start, factors = self.at, [self.term()]
        while self.accept("*"):
            factors.append(self.term())
        return self.joined(Product, factors, start)

    def joined(self, kind: type[Sum | Product], terms: list[Kernel], start: int) -> Kernel:
        try:
            return kind.of(*terms) if len(terms) > 1 else terms[0]
        except KernelgapError as error:
            self.fail(str(error), start)

    def term(self) -> Kernel:
        if self.accept("("):
            return self.nested(")", self.sum, several=False)[0]
        if not self.next[:1].isalpha():
            self.expected("a kernel")
        if (name := self.next.lower()) not in KERNELS:
            self.fail(f"there is no kernel {self.next!r}. {choices(name, KERNELS)}")
        start, columns, settings = self.at, list[str](), dict[str, Any]()
        self.take()
        if self.accept("("):
            self.nested(")", lambda: self.argument(name, columns, settings))
        try:
            kernel = KERNELS[name](**settings)
            return kernel.on(*columns) if columns else kernel
        except KernelgapError as error:
            self.fail(str(error), start)

    def argument(self, kernel: str, columns: list[str], settings: dict[str, Any]) -> None:
        if not re.match(r"""\w|['"`].""", self.next):
            self.expected("a column or a setting")
        start, word = self.at, self.take()
        if not self.accept("="):
            columns.append(word[1:-1] if word[0] in "'\"`" else word)
            return
        make = KERNELS[kernel]
        kinds = get_type_hints(make.func.__init__)
        keys = [key for key in kinds if key not in (*make.keywords, "settings", "return")]
        if word not in keys or word in settings:
            self.fail(
                f"{word} is given twice" if word in settings else f"{kernel} has no {word}. {choices(word, keys)}",
                start,
            )
        with suppress(ValidationError):
            if isinstance(value := self.value(), bool) == (kinds[word] is bool):  # pydantic would take true for 1
                settings[word] = TypeAdapter(kinds[word]).validate_python(value)
        if word not in settings:
            self.fail(f"that is no value for {word}", start + 2)

    def value(self) -> Any:
        if self.accept("["):
            return self.nested("]", self.value)
        if self.accept("{"):
            return dict(self.nested("}", self.entry))
        if self.next.lower() in WORDS:
            return WORDS[self.take().lower()]
        if not re.fullmatch(NUMBER, self.next):
            self.expected("a number, day, week, year, a [list] or {low: 1, high: 2}")
        return float(self.take())

    def entry(self) -> tuple[str, Any]:
        if self.next not in ("low", "high", "median", "spread", "start", "relative"):
            self.expected("low, high, median, relative, spread or start")
        key = self.take()
        if not (self.accept(":") or self.accept("=")):
            self.expected("':'")
        return key, self.value()


def from_formula(formula: str) -> Kernel:
    """The kernel that a formula describes. Its hyperparameters are named after its terms.

    Args:
        formula: Kernels joined by + and *. In a kernel's brackets, names choose columns and keywords hold settings.

    >>> from_formula("matern32 + periodic(period=week) * matern12(time)")
    Matern(nu=1.5) + Periodic(period=7.0) * Matern(nu=0.5).on('time')
    """
    parser = _Parser(formula)
    kernel = parser.sum()
    if parser.next:
        parser.expected("'+' or '*'")
    return kernel if type(kernel) in (Sum, Product) else Sum(kernel)
