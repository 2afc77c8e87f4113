//! Kubernetes' quantities, as numbers.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

/// In cores, bytes or pods. What is no quantity counts as nothing, and the API server refuses it by name.
pub fn value(Quantity(text): &Quantity) -> f64 {
    let number = text.trim_end_matches(char::is_alphabetic);
    let suffix = &text[number.len()..];
    let (letter, base) = suffix.strip_suffix('i').map_or((suffix, 1000f64), |letter| (letter, 1024.0));
    let powers = [("m", -1), ("", 0), ("k", 1), ("K", 1), ("M", 2), ("G", 3), ("T", 4), ("P", 5), ("E", 6)];
    let scale = powers.iter().find(|(known, _)| *known == letter).map_or(0.0, |(_, power)| base.powi(*power));
    number.parse().unwrap_or(0.0) * scale
}

/// Rounded up.
pub fn whole(quantity: &Quantity) -> u64 {
    value(quantity).ceil() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_read_in_each_of_their_forms() {
        let forms = [
            ("1Gi", 1 << 30),
            ("1536Mi", 3 << 29),
            ("500M", 500_000_000),
            ("2k", 2000),
            ("12e6", 12_000_000),
            ("1500m", 2),
            ("7", 7),
        ];
        for (text, bytes) in forms {
            assert_eq!(whole(&Quantity(text.into())), bytes, "{text}");
        }
        assert_eq!(whole(&Quantity("1Qi".into())), 0);
    }
}
