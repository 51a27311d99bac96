use lariat_provider_http::backend::image_type;

use super::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

#[test]
fn the_bytes_of_an_image_decide_its_type() {
    let formats: [(&[u8], _); 4] = [
        (PNG, "image/png"),
        (b"\xff\xd8\xff\xe0", "image/jpeg"),
        (b"GIF89a", "image/gif"),
        (b"RIFF\0\0\0\0WEBP", "image/webp"),
    ];
    for (signature, expected) in formats {
        for label in
            ["image/jpeg", "image/png; a=b", "image", "image/*", "application/octet-stream"]
        {
            for padding in [0, 1000] {
                let file = File::from_bytes(label, [signature, &vec![0; padding]].concat());
                assert_eq!(image_type(&file), Some(expected), "{label}");
            }
        }
    }
}

#[test]
fn the_label_counts_where_the_bytes_do_not_tell() {
    for (file, expected) in [
        (File::from_bytes("image/jpg", "unknown"), Some("image/jpeg")),
        (File::from_bytes("image/heic", b"\0\0\0\x10ftypheic\0\0\0\0"), Some("image/heic")),
        (File::new("image/png", "€".repeat(100)), Some("image/png")),
        (File::new("image", "https://example.com/a"), Some("image/*")),
        (File::from_bytes("image/*", "unknown"), None),
        (File::from_bytes("text/plain", "GIFs are images"), None),
        (File::from_bytes("application/octet-stream", "%PDF-1.7"), None),
    ] {
        assert_eq!(image_type(&file), expected, "{file:?}");
    }
}
