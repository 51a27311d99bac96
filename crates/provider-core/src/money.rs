mod parse;

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Serialize, Serializer};

/// The decimal places of an amount. One token of a cheap model costs less than 10⁻⁸ dollars.
const PLACES: usize = 12;
const UNITS_PER_DOLLAR: u64 = 10_u64.pow(PLACES as u32);

/// An amount of US dollars, exact to twelve decimal places and never negative.
///
/// Addition stops at [`Usd::MAX`]. An amount is serialised as a decimal string, such as `"0.50"`,
/// so that it reads back exactly. It is deserialised from a string or a number.
///
/// ```
/// # use lariat_provider_core::{Error, Usd};
/// let total = "$2".parse::<Usd>()? + Usd::from_dollars(0.0125)?;
/// assert_eq!(total.to_string(), "$2.0125");
/// assert_eq!(format!("{total:.2}"), "$2.01");
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Usd(u64);

impl Usd {
    /// No money.
    pub const ZERO: Self = Self(0);
    /// The largest amount, a little over 18 million dollars.
    pub const MAX: Self = Self(u64::MAX);

    /// A whole number of cents, up to [`Usd::MAX`].
    pub const fn from_cents(cents: u64) -> Self {
        Self(cents.saturating_mul(UNITS_PER_DOLLAR / 100))
    }

    /// The amount as a float, for metrics and charts.
    pub fn to_dollars(self) -> f64 {
        self.0 as f64 / UNITS_PER_DOLLAR as f64
    }

    /// The sum, or [`Usd::MAX`] if it is larger. The `+` operator does the same.
    #[must_use]
    pub const fn saturating_add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    /// What is left after spending `other`, or zero.
    #[must_use]
    pub const fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    /// The cost of `tokens` tokens, where this amount is the price of a million.
    #[must_use]
    pub fn per_million(self, tokens: u64) -> Self {
        let units = (u128::from(self.0) * u128::from(tokens)).div_ceil(1_000_000);
        u64::try_from(units).map_or(Self::MAX, Self)
    }

    /// The amount without the dollar sign, rounded to `places` decimals. With `None` it is exact,
    /// and has at least two decimals.
    fn decimal(self, places: Option<usize>) -> String {
        let kept = places.unwrap_or(PLACES).min(PLACES);
        let step = 10_u128.pow((PLACES - kept) as u32);
        let rounded = (u128::from(self.0) + step / 2) / step * step;
        let dollars = rounded / u128::from(UNITS_PER_DOLLAR);
        let fraction = format!("{:0PLACES$}", rounded % u128::from(UNITS_PER_DOLLAR));
        match places.unwrap_or(2) {
            0 => dollars.to_string(),
            width => format!("{dollars}.{:0<width$}", fraction.trim_end_matches('0')),
        }
    }
}

/// The exact amount, such as `$0.50` or `$0.000375`. A precision, as in `{:.4}`, rounds it.
impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Unlike `pad`, this does not take the precision for a limit on the length.
        f.pad_integral(true, "", &format!("${}", self.decimal(f.precision())))
    }
}

impl fmt::Debug for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.saturating_add(other)
    }
}

impl AddAssign for Usd {
    fn add_assign(&mut self, other: Self) {
        *self = self.saturating_add(other);
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Self::saturating_add)
    }
}

impl Serialize for Usd {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.decimal(None))
    }
}
