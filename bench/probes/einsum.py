"""Einsum, Gemm, and products of float64 and integers."""

from __future__ import annotations

from typing import Any

from graphs import Builder

from probes import Probe, single, values


def einsum(equation: str, *inputs: Any, dtype: str = "float32") -> Probe:
    return single("Einsum", dtype, *inputs, note=equation, equation=equation)


def attention(g: Builder) -> str | list[str]:
    query, keys, items = (g.input(values("float32", 8, rows, 40)) for rows in (512, 300, 300))
    scores = g.Mul(g.Einsum(query, keys, equation="bid,bjd->bij"), 40**-0.5)
    return g.Einsum(g.Softmax(scores, axis=-1), items, equation="bij,bjd->bid")


PROBES = [
    einsum("bsnh,btnh->bnst", (2, 128, 12, 64), (2, 128, 12, 64)),
    einsum("bnst,btnh->bsnh", (2, 12, 128, 128), (2, 128, 12, 64)),
    einsum("bghid,bghjd->bghij", (1, 64, 2, 49, 32), (1, 64, 2, 49, 32)),
    einsum("abc,cde->abde", (1, 128, 384), values("float32", 384, 12, 32)),
    einsum("abcd,cde->abe", (1, 128, 12, 32), values("float32", 12, 32, 384)),
    einsum("bqc,bchw->bqhw", (1, 100, 128), (1, 128, 64, 64)),
    einsum("bhwc,hkc->bhwk", (12, 14, 14, 64), (14, 14, 64)),
    einsum("nctv,vw->nctw", (1, 64, 150, 25), values("float32", 25, 25)),
    einsum("...d,...d->...", (64, 100, 64), (64, 100, 64)),
    einsum("i,j->ij", (2048,), (64,)),
    einsum("bij->bj", (16, 256, 256)),
    einsum("bii->bi", (64, 128, 128)),
    einsum("bi,oij,bj->bo", (32, 64), values("float32", 48, 64, 64), (32, 64)),
    einsum("ij,kj->ik", (256, 256), (256, 256), dtype="float64"),
    Probe("Einsum, attention, float32", attention),
    single("Gemm", "float32", (256, 512), (256, 512), note="of two inputs", transB=1),
    single("Gemm", "float32", (512, 256), (512, 256), (256,), note="scaled", transA=1, alpha=0.5),
    single("Gemm", "float16", (256, 512), (256, 512), (256,), note="of two inputs", transB=1),
    single("Gemm", "float64", (256, 256), values("float64", 256, 256), values("float64", 256)),
    single("MatMul", "float64", (256, 256), (256, 256)),
    single("MatMul", "float64", (1, 512), values("float64", 512, 512), note="one row"),
    single("MatMul", "float64", (2000, 100), values("float64", 100, 1), note="one column"),
    single("MatMul", "int32", (256, 256), (256, 256)),
    single("MatMul", "int64", (128, 256), (256, 128)),
]
