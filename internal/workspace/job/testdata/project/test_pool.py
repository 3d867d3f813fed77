import multiprocessing


def test_pool_and_manager(tmp_path):
    context = multiprocessing.get_context("forkserver")
    with context.Pool(2) as pool, context.Manager() as manager:
        shared = manager.list(pool.map(abs, [-1, -2]))
        (tmp_path / "sum").write_text(str(sum(shared)))
    assert (tmp_path / "sum").read_text() == "3"
