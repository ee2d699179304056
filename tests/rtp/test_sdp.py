# SPDX-License-Identifier: MIT
"""SDP files as programs and devices write them."""

import pytest
from wire import Sender, good, open_stream, sdp, take

import gpubuf

pytestmark = pytest.mark.usefixtures("own_network")

DEVICE = """v=0
o=- 1443716955 1443716955 IN IP4 192.0.2.9
s=Camera 1: m=video, c=left
t=0 0
a=group:DUP primary secondary
m=audio 5000 RTP/AVP 96
c=IN IP4 127.0.0.9
a=rtpmap:96 L24/48000/2
m=video 5002 RTP/AVP 100
c=IN IP4 127.0.0.9
a=rtpmap:100 smpte291/90000
m=video 0 RTP/AVP 96
a=rtpmap:96 raw/90000
m=video 5004 RTP/AVP 9 96
a=fmtp:9 width=2
a=fmtp:96 sampling=YCbCr-4:2:2; width=32; height=8; exactframerate=60000/1001; depth=10; \
TCS=SDR; colorimetry=BT2020; PM=2110GPM; SSN=ST2110-20:2017; TP=2110TPN;
a=rtpmap:9 H264/90000
a=rtpmap:96 raw/90000
c=IN IP4 127.0.0.1
a=mid:primary
m=video 5006 RTP/AVP 96
c=IN IP4 127.0.0.9
a=rtpmap:96 raw/90000
a=mid:secondary"""


@pytest.mark.parametrize(
    "text",
    [
        DEVICE,
        DEVICE.upper(),
        "\ufeff" + DEVICE.lower().replace("\n", "\r\n\r\n"),
        DEVICE.replace("\n", "\r").replace("; ", ";"),
        DEVICE.replace(" ", " \t").replace("=", " = ").replace("p:", "p : ").replace("\n", " \n "),
        "c=IN IP4 127.0.0.1\n" + DEVICE.replace("c=IN IP4 127.0.0.1\n", ""),
    ],
    ids=["plain", "upper", "lower", "tight", "loose", "common address"],
)
def test_any_line_ending_order_spacing_and_case(tmp_path, text):
    with open_stream(tmp_path, text) as camera:
        form, sender, reader = camera.format, Sender("UYVP"), camera.reader()
        assert (str(form), form.frame_rate, form.encoding) == ("32x8 UYVP", (60000, 1001), "bt2020")
        sender.send_frames(0)
        assert take(reader) == good(sender, 0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (sdp(), {"encoding": "bt601", "range": "limited", "field_order": "progressive"}),
        (sdp(size=(1280, 2)), {"encoding": "bt709"}),
        (sdp(more="colorimetry=BT.709-2; RANGE=FULL"), {"encoding": "bt709", "range": "full"}),
        (sdp(size=(1280, 2), more="colorimetry=BT601-5"), {"encoding": "bt601"}),
        (sdp(more="colorimetry=SMPTE240M"), {"encoding": "smpte240m"}),
        (sdp("RGB3"), {"range": "full"}),
        (sdp("RGB3", more="SSN=ST2110-20:2017"), {"range": "limited"}),
        (sdp(more="interlace; segmented"), {"field_order": "sequential_top_first"}),
        (sdp(more="interlace=false"), {"field_order": "progressive"}),
        (sdp(lines="a=framerate:29.97\n"), {"frame_rate": (2997, 100)}),
        (sdp(more="exactframerate=50"), {"frame_rate": (50, 1)}),
    ],
)
def test_colour_fields_and_rate(tmp_path, text, expected):
    with open_stream(tmp_path, text) as camera:
        assert {name: getattr(camera.format, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("4:2:2", "4:2:0", 'the sampling "YCbCr-4:2:0" of depth "8" is not supported'),
        ("depth=8", "depth=12", 'of depth "12" is not supported'),
        ("raw/", "H264/", 'its video is "H264", and not raw.*Compressed sources'),
        ("m=video", "m=audio", "it describes no video"),
        ("RTP/AVP", "RTP/SAVP", 'the protocol "RTP/SAVP"'),
        ("width=32", "width=33", "an odd width"),
        ("width=32", "width=16386", 'its width is "16386"; it must be from 1 to 16384'),
        ("height=8;", "", "its height is missing"),
        ("a=fmtp:96", "a=fmtp:97", "its sampling is missing"),
        ("5004", "65536", 'its port is "65536"'),
        ("c=IN", "x=IN", "its address is missing"),
        ("c=IN IP4 127.0.0.1", "c=IN IP4 camera.invalid", "not an IPv4 or IPv6 address"),
        ("t=0 0", "a=source-filter: only", "its source-filter .* is malformed"),
        ("s=test", "s=" + "x" * 65536, "longer than an SDP file's 65536 bytes"),
    ],
    ids=lambda text: text[:12],
)
def test_a_refusal_names_its_cause(tmp_path, old, new, cause):
    with pytest.raises(gpubuf.Error, match=cause):
        open_stream(tmp_path, sdp().replace(old, new))
