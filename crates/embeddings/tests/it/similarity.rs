use lariat_embeddings::{ErrorKind, cosine_similarity};

use crate::assert_error;

#[test]
fn the_cosine_depends_only_on_the_angle() {
    for (a, b, expected) in [
        ([3.0, 4.0], [4.0, 3.0], 0.96),
        ([1.0, 0.0], [0.0, 5.0], 0.0),
        ([1.0, 2.0], [-2.0, -4.0], -1.0),
        ([f32::MAX, f32::MAX], [1e-40, 1e-40], 1.0),
        ([0.0, 0.0], [1.0, 1.0], 0.0),
    ] {
        assert_eq!(cosine_similarity(&a, &b).unwrap(), expected);
    }
}

#[test]
fn vectors_that_cannot_be_compared_are_an_error() {
    let error = cosine_similarity(&[1.0], &[1.0, 2.0]).unwrap_err();
    assert_error(&error, ErrorKind::InvalidRequest, "1 and 2 dimensions");
    for number in [f32::NAN, f32::INFINITY] {
        let error = cosine_similarity(&[number], &[0.0]).unwrap_err();
        assert_error(&error, ErrorKind::InvalidRequest, "not finite");
    }
}
