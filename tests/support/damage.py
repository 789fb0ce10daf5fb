"""A strategy that spoils valid files: bytes dropped, replaced, repeated or cut off."""

from hypothesis import strategies as st

_TROUBLE = st.binary(max_size=3) | st.sampled_from(
    [bytes([mark]) for mark in b"\"',;:{}[]\n\r\t\0 #&*!|>-%\xff"] + [b"null", b"1e999", b"${X}"]
)


@st.composite
def damaged(draw, content):
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(content)))
        dropped = draw(st.sampled_from([0, 0, 1, 1, 2, 9, -9, len(content)]))
        content = content[:at] + draw(_TROUBLE) + content[max(0, at + dropped) :]
    return content
