"""The format of every blob: MessagePack, compressed when it is long enough to gain."""

import threading
from typing import Any

import ormsgpack
import zstandard

MIN_COMPRESSED = 160
# Rows are compressed one by one, and short ones gain little without phrases to refer to. Part of schema version 1.
PHRASES = (
    b"\xadinput_tokens\xadoutput_tokens\xactotal_tokens\xb3input_token_details\xaacache_read\xaecache_creation"
    b"\xaamodel_name\xaemodel_provider\xadfinish_reason\xabstop_reason\xbdlangchain_core.messages.human\xacHumanMessage"
    b"\xbclangchain_core.messages.tool\xabToolMessage\xactool_call_id\xa8artifact\xc0\xa6status\xa7success"
    b"\xa7msgpack\xbalangchain_core.messages.ai\xa9AIMessage\x89\xa7content\xb1additional_kwargs\x80"
    b"\xb1response_metadata\x80\xa4type\xa2ai\xa4name\xc0\xa2id\xd9$\xaatool_calls\x91\x84\xa4name\xa4args"
    b"\xa4type\xa9tool_call\xb2invalid_tool_calls\x90\xaeusage_metadata\xc0\xb3model_validate_json"
    b"\xa1v\x04\xa2ts\xd9 +00:00\xb0channel_versions\xa9__start__\xd9)00000000000000000000000000000002.\xa8messages"
    b"\xadversions_seen\xa9__input__\x80\xad__interrupt__\xb0updated_channels\x92\xafbranch:to:model\xa5tools"
    b"\xa6source\xa4loop\xa4step\xa7parents\x80\xa6run_id\xbdcounters_since_delta_snapshot"
    b"~__pregel_pull, \x92\xa4null\xc4\x00"
)


class _Zstd(threading.local):
    """zstandard's contexts are not thread-safe."""

    def __init__(self) -> None:
        phrases = zstandard.ZstdCompressionDict(PHRASES, zstandard.DICT_TYPE_RAWCONTENT)
        self.compress = zstandard.ZstdCompressor(dict_data=phrases).compress
        self.decompress = zstandard.ZstdDecompressor(dict_data=phrases).decompress


_zstd = _Zstd()


def pack(parts: list[Any]) -> bytes:
    data = ormsgpack.packb(parts)
    return data if len(data) < MIN_COMPRESSED else _zstd.compress(data)


def unpack(blob: bytes) -> Any:
    return ormsgpack.unpackb(_zstd.decompress(blob) if blob.startswith(zstandard.FRAME_HEADER) else blob)
