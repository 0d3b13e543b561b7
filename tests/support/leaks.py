"""Fake secrets and hidden text, made at run time so that the repository holds none."""

import random
import string


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def github_token():
    return f"ghp_{noise(36)}"


def as_tags(text):
    return "".join(chr(0xE0000 + ord(character)) for character in text)
