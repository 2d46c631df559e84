from frontier.disk import write_atomically


def test_writing_keeps_the_mode_the_link_and_the_line_ends(tmp_path):
    target, link = tmp_path / "a.md", tmp_path / "b.md"
    target.touch()
    target.chmod(0o640)
    link.symlink_to(target)
    write_atomically(link, "\ufeffa\r\nb\n")
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"\xef\xbb\xbfa\r\nb\n", 0o640)
    assert link.is_symlink() and sorted(tmp_path.iterdir()) == [target, link]
