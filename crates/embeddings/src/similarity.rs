use lariat_provider_core::{Error, ErrorKind};

/// The cosine of the angle between two vectors, from -1 to 1. Higher means closer in meaning.
///
/// The vectors need not have unit length. If either is all zeros, the result is 0. Vectors of
/// different dimensions are an error, and so is a number that is not finite.
pub fn cosine_similarity(a: &[f32], b: &[f32]) -> Result<f32, Error> {
    if a.len() != b.len() {
        let message = format!(
            "cannot compare vectors of {} and {} dimensions; embed both texts with the same model and settings",
            a.len(),
            b.len()
        );
        return Err(Error::new(ErrorKind::InvalidRequest, message));
    }
    // In f64, no product of two f32 values overflows or rounds to zero.
    let (mut dot, mut a_squared, mut b_squared) = (0.0, 0.0, 0.0);
    for (&a, &b) in a.iter().zip(b) {
        let (a, b) = (f64::from(a), f64::from(b));
        dot += a * b;
        a_squared += a * a;
        b_squared += b * b;
    }
    let norms = a_squared.sqrt() * b_squared.sqrt();
    if !norms.is_finite() {
        let message =
            "cannot compare a vector with a number that is not finite; embed its text again";
        return Err(Error::new(ErrorKind::InvalidRequest, message));
    }
    Ok(if norms == 0.0 { 0.0 } else { (dot / norms) as f32 })
}
