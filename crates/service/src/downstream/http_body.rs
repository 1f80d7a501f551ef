//! The content of a request, without its compression.

use std::io::Read;

use anyhow::{Result, bail};
use bytes::{Buf, Bytes};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap};

pub const LARGEST: usize = 64 << 20;
/// A gRPC message follows a byte that says whether it is compressed, and four of length.
pub const GRPC_PREFIX: usize = 5;

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    let value = headers.get(name).and_then(|value| value.to_str().ok());
    value.unwrap_or_default()
}

pub fn is_grpc(headers: &HeaderMap) -> bool {
    header(headers, CONTENT_TYPE.as_str()).starts_with("application/grpc")
}

pub fn content(headers: &HeaderMap, mut body: Bytes) -> Result<Bytes> {
    if !is_grpc(headers) {
        let mut encodings = header(headers, CONTENT_ENCODING.as_str()).rsplit(',');
        return encodings.try_fold(body, decode);
    }
    let mut all = Vec::new();
    while body.len() >= GRPC_PREFIX {
        let (is_compressed, length) = (body.get_u8() == 1, body.get_u32() as usize);
        let encoding = if is_compressed {
            header(headers, "grpc-encoding")
        } else {
            ""
        };
        all.extend(decode(body.split_to(length.min(body.len())), encoding)?);
        all.push(b'\n');
        anyhow::ensure!(all.len() <= LARGEST, "it is over 64 MiB");
    }
    Ok(all.into())
}

fn decode(body: Bytes, encoding: &str) -> Result<Bytes> {
    let reader: Box<dyn Read> = match encoding.trim().to_ascii_lowercase().as_str() {
        _ if body.is_empty() => return Ok(body),
        "" | "identity" | "aws-chunked" => return Ok(body),
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(body.reader())),
        "deflate" => Box::new(ZlibDecoder::new(body.reader())),
        "br" => Box::new(brotli_decompressor::Decompressor::new(body.reader(), 4096)),
        "zstd" => Box::new(ruzstd::decoding::StreamingDecoder::new(body.reader())?),
        "snappy" if snap::raw::decompress_len(&body)? <= LARGEST => {
            return Ok(snap::raw::Decoder::new().decompress_vec(&body)?.into());
        }
        other => bail!("commitbench cannot decode `{}`", other.escape_debug()),
    };
    let mut plain = Vec::new();
    reader.take(LARGEST as u64).read_to_end(&mut plain)?;
    Ok(plain.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use flate2::Compression;
    use flate2::read::{GzEncoder, ZlibEncoder};

    const TEXT: &[u8] = b"order 100000000000007";

    fn all(mut reader: impl Read) -> Vec<u8> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).unwrap();
        bytes
    }

    fn read(headers: &[(&'static str, &str)], body: Vec<u8>) -> Result<Bytes> {
        let pairs = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        content(&pairs.collect(), body.into())
    }

    #[test]
    fn each_encoding_is_undone_and_an_unknown_one_is_named() {
        let gzip = |bytes: &[u8]| all(GzEncoder::new(bytes, Compression::fast()));
        let deflate = all(ZlibEncoder::new(TEXT, Compression::fast()));
        let level = ruzstd::encoding::CompressionLevel::Fastest;
        // One uncompressed block, and then an empty last one.
        let brotli = [&[0x0b, 0x0a, 0x80], TEXT, &[0x03]].concat();
        for (encoding, body) in [
            ("GZIP", gzip(TEXT)),
            ("deflate, gzip", gzip(&deflate)),
            ("br", brotli),
            ("zstd", ruzstd::encoding::compress_to_vec(TEXT, level)),
            (
                "snappy",
                snap::raw::Encoder::new().compress_vec(TEXT).unwrap(),
            ),
        ] {
            assert_eq!(
                read(&[("content-encoding", encoding)], body).unwrap(),
                TEXT,
                "{encoding}"
            );
        }
        let message = gzip(TEXT);
        let framed = [&[1, 0, 0, 0, message.len() as u8], &message[..]].concat();
        let grpc = [
            ("content-type", "application/grpc"),
            ("grpc-encoding", "gzip"),
        ];
        assert_eq!(read(&grpc, framed).unwrap().trim_ascii_end(), TEXT);
        let unknown = read(&[("content-encoding", "lzma")], TEXT.into());
        assert!(unknown.unwrap_err().to_string().contains("`lzma`"));
    }
}
