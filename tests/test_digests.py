from tsrep.utils import digests


def test_the_checksum_of_the_code_covers_all_of_the_package(monkeypatch):
    read = []
    monkeypatch.setattr(digests, "sha256_of", lambda file: read.append(file.name) or "")
    digests.own_code_checksum.__wrapped__()
    assert {"cli.py", "twonn.py", "tst.py"} <= set(read)
