//! Rounds numbers to binary floating-point formats: once, to the nearest, and to even on a tie.

/// An IEEE 754 format.
#[derive(Clone, Copy, Debug)]
pub struct FloatFormat {
    exponent_bits: u32,
    fraction_bits: u32,
}

impl FloatFormat {
    pub const HALF: Self = Self::new(5, 10);
    pub const BRAIN: Self = Self::new(8, 7);
    pub const SINGLE: Self = Self::new(8, 23);
    pub const DOUBLE: Self = Self::new(11, 52);

    const fn new(exponent_bits: u32, fraction_bits: u32) -> Self {
        Self {
            exponent_bits,
            fraction_bits,
        }
    }

    fn infinity(self) -> u64 {
        ((1 << self.exponent_bits) - 1) << self.fraction_bits
    }

    /// The power of two of the smallest number above zero.
    fn least_exponent(self) -> i64 {
        2 - (1 << (self.exponent_bits - 1)) - i64::from(self.fraction_bits)
    }

    /// The bits nearest to `mantissa` times 2 to the `exponent`, and whether they are exact.
    fn round(self, mantissa: u64, exponent: i64) -> (u64, bool) {
        let Some(top) = mantissa.checked_ilog2() else {
            return (0, true);
        };
        // The power of two of the result's last bit.
        let unit =
            (exponent + i64::from(top) - i64::from(self.fraction_bits)).max(self.least_exponent());
        let steps = (unit - self.least_exponent()) as u64;
        if steps >> self.exponent_bits != 0 {
            return (self.infinity(), false);
        }
        // With 64 bits after the point. Whatever lies further down is less than half a unit.
        let shift = (64 + exponent - unit).max(-1);
        let scaled = u32::try_from(shift).map_or(1, |shift| u128::from(mantissa) << shift);
        let (whole, rest) = ((scaled >> 64) as u64, scaled as u64);
        let up = rest > 1 << 63 || rest == 1 << 63 && whole & 1 == 1;
        // The leading one, and a carry out of the fraction, add to the exponent's field.
        let bits = (steps << self.fraction_bits) + whole + u64::from(up);
        (
            bits.min(self.infinity()),
            rest == 0 && bits < self.infinity(),
        )
    }

    /// The bits of a double in this format. Nothing if it overflows, or underflows with a loss.
    pub fn narrow(self, value: f64) -> Option<u64> {
        const LEADING_ONE: u64 = 1 << FloatFormat::DOUBLE.fraction_bits;
        let sign = u64::from(value.is_sign_negative()) << (self.exponent_bits + self.fraction_bits);
        if !value.is_finite() {
            return value.is_infinite().then_some(sign | self.infinity());
        }
        let magnitude = value.abs().to_bits();
        let steps = (magnitude / LEADING_ONE).saturating_sub(1);
        let exponent = Self::DOUBLE.least_exponent() + steps as i64;
        let (bits, exact) = self.round(magnitude - steps * LEADING_ONE, exponent);
        let is_normal = (1 << self.fraction_bits..self.infinity()).contains(&bits);
        (exact || is_normal).then_some(sign | bits)
    }

    /// The bits of a number such as `0x1.8p-3`, which has no sign. Nothing for other text.
    pub fn hexadecimal(self, text: &str) -> Option<u64> {
        let text = text.strip_prefix("0x").or(text.strip_prefix("0X"))?;
        let (digits, power) = text.split_once(['p', 'P'])?;
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let mut exponent = match power.parse::<i32>().map_err(|error| *error.kind()) {
            Ok(power) => i64::from(power),
            Err(std::num::IntErrorKind::PosOverflow) => i32::MAX.into(),
            Err(std::num::IntErrorKind::NegOverflow) => i32::MIN.into(),
            Err(_) => return None,
        };
        exponent -= 4 * fraction.len() as i64;
        let mut mantissa = 0u64;
        for digit in whole.chars().chain(fraction.chars()) {
            let digit = u64::from(digit.to_digit(16)?);
            if mantissa >> 60 == 0 {
                mantissa = mantissa << 4 | digit;
            } else {
                // Digits beyond the precision only decide the rounding.
                mantissa |= u64::from(digit != 0);
                exponent += 4;
            }
        }
        Some(self.round(mantissa, exponent).0)
    }
}

#[cfg(test)]
mod tests {
    use super::FloatFormat;

    #[test]
    fn narrowing_to_single_is_the_processor_s() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200_000 {
            // Few bits in the fraction make ties and exact results common.
            let fraction = random.u64(..1 << 52) & u64::MAX << random.u32(..53);
            let sign = random.u64(..2) << 63;
            let value = f64::from_bits(sign | random.u64(800..1160) << 52 | fraction);
            let single = value as f32;
            let fits = single.is_normal() || f64::from(single) == value;
            let expected = fits.then_some(single.to_bits().into());
            assert_eq!(FloatFormat::SINGLE.narrow(value), expected, "{value:e}");
        }
    }

    #[test]
    fn hexadecimal_text_is_rounded_once() {
        let (single, double) = (FloatFormat::SINGLE, FloatFormat::DOUBLE);
        for (format, text, bits) in [
            (double, "0x1p-1074", 1),
            (double, "0x1p-1075", 0),
            (double, "0x1.00000000000000001p-1075", 1),
            (double, "0x1.8p-1022", 0x18 << 48),
            (double, "0x0.1p1027", 0x7fe << 52),
            (double, "0x1p1024", 0x7ff << 52),
            (double, "0x1p99999999999", 0x7ff << 52),
            (double, "0x0p99999999999", 0),
            (double, "0x1p-99999999999", 0),
            (double, "0x1.00000000000008p0", 0x3ff << 52),
            (double, "0x1.00000000000008000001p0", 0x3ff << 52 | 1),
            (single, "0x1.000001000000001p0", 0x3f80_0001),
        ] {
            assert_eq!(format.hexadecimal(text), Some(bits), "{text}");
        }
    }
}
