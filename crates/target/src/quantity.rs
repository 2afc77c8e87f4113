//! Kubernetes' quantities, as numbers.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube_quantity::ParsedQuantity;

/// In cores, bytes or pods. What is no quantity counts as nothing, and the API server refuses it by name.
pub fn value(quantity: &Quantity) -> f64 {
    ParsedQuantity::try_from(quantity).ok().and_then(|parsed| parsed.to_bytes_f64()).unwrap_or(0.0)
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
