import pytest


@pytest.mark.parametrize(
    "value",
    [
        " `cache` and `gpu`",
        " cache and GPU.",
        " cache, and gpu",
        " both the cache and the gpu",
        " `cache` `gpu`",
        " `cache`/`gpu`",
        " `cache, gpu`",
        " cache & gpu",
        " cache + gpu",
        " cache / gpu",
        " cache · gpu",
        " cache or gpu",
        " cache as well as `gpu`",
        " **cache** and **gpu**",
        " [cache, gpu]",
        " cache (shared, slow) and gpu (one only)",
        " cache (and gpu)",
        " `cache` — it is wiped; `gpu` — one only",
        " cache,\ngpu",
        " `cache`\nand `gpu`\nThis ticket is slow.",
        "\n- cache\n- gpu: one only",
        " cache、gpu",
    ],
)
def test_exclusive_names(read, value):
    assert read(f"# T\n\n**Exclusive:**{value}\n").exclusive == ("cache", "gpu")


@pytest.mark.parametrize(
    ("value", "names"),
    [
        ("e2e-and-smoke, test db, port:80", ("e2e-and-smoke", "test db", "port:80")),
        ("`data/cache`", ("data/cache",)),
        ("cache/gpu", ("cache/gpu", "cache", "gpu")),
        ("None", ()),
        ("n/a", ()),
    ],
)
def test_exclusive_names_that_are_no_lists(read, value, names):
    assert read(f"# T\n\nExclusive: {value}\n").exclusive == names
