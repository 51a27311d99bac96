use super::*;

fn usd(text: &str) -> Usd {
    text.parse().unwrap()
}

#[test]
fn amounts_are_read_as_people_type_them_and_shown_exactly() {
    for (typed, shown) in [
        ("0.50", "$0.50"),
        ("$2", "$2.00"),
        (" .5 ", "$0.50"),
        ("7.", "$7.00"),
        ("0", "$0.00"),
        ("0.000000000001", "$0.000000000001"),
        ("1.2500000000000000", "$1.25"),
        ("18446744.073709551615", "$18446744.073709551615"),
    ] {
        assert_eq!(usd(typed).to_string(), shown);
        assert_eq!(usd(shown), usd(typed));
    }
    let amount = usd("0.99951");
    let shown = format!("{amount:.0} {amount:.2} {amount:.4} {amount:7.1} {amount:.13}");
    assert_eq!(shown, "$1 $1.00 $0.9995    $1.0 $0.9995100000000");
}

#[test]
fn nonsense_is_not_an_amount() {
    let texts = ["", "$", ".", "-1", "+1", "1,5", "1e3", "NaN", "1.2.3", "$$1", "€1", "19000000"];
    for text in texts.into_iter().chain(["0.0000000000001"]) {
        let error = text.parse::<Usd>().unwrap_err();
        assert!(error.to_string().contains("such as 0.50"), "{text}: {error}");
    }
    for dollars in [f64::NAN, f64::INFINITY, -0.01, -1e-20, 2e7, 1e300] {
        assert!(Usd::from_dollars(dollars).is_err(), "{dollars}");
    }
}

#[test]
fn floats_give_the_nearest_amount() {
    for (dollars, amount) in
        [(0.1 + 0.2, "0.3"), (-0.0, "0"), (1e-20, "0"), (123456.78, "123456.78")]
    {
        assert_eq!(Usd::from_dollars(dollars).unwrap(), usd(amount));
    }
    assert_eq!(usd("0.000375").to_dollars(), 0.000375);
}

#[test]
fn arithmetic_is_exact_and_saturates() {
    let token = usd("0.0375").per_million(1);
    assert_eq!(std::iter::repeat_n(token, 1000).sum::<Usd>(), usd("0.0000375"));
    assert_eq!(Usd::MAX + token, Usd::MAX);
    assert_eq!(Usd::from_cents(200).per_million(u64::MAX), Usd::MAX);
    assert_eq!(token.saturating_sub(Usd::from_cents(1)), Usd::ZERO);
}

#[test]
fn json_keeps_every_digit_and_takes_numbers_too() {
    assert_eq!(json!(usd("$0.5")), "0.50");
    assert_eq!(serde_json::from_value::<Usd>(json!(Usd::MAX)).unwrap(), Usd::MAX);
    let read: Vec<Usd> = serde_json::from_str(r#"[2, 0.25, "$3"]"#).unwrap();
    assert_eq!(read, [200, 25, 300].map(Usd::from_cents));
    assert!(serde_json::from_str::<Usd>("-1").is_err());
}

#[test]
fn a_reported_cost_is_in_json_only_when_there_is_one() {
    let usage = Usage::new(1, 2);
    assert_eq!(json!(usage).get("reportedCost"), None);
    let usage = usage.with_reported_cost(usd("0.01"));
    assert_eq!(json!(usage)["reportedCost"], "0.01");
    assert_eq!(serde_json::from_value::<Usage>(json!(usage)).unwrap(), usage);
}

#[test]
fn a_sum_has_a_reported_cost_only_if_every_call_has_one() {
    let (plain, empty) = (Usage::new(1, 2), Usage::default());
    let reported = plain.with_reported_cost(Usd::from_cents(1));
    let total = |usages: [Usage; 3]| {
        let mut total = Usage::default();
        usages.into_iter().for_each(|usage| total += usage);
        total.reported_cost
    };
    assert_eq!(total([reported, empty, reported]), Some(Usd::from_cents(2)));
    assert_eq!(total([reported, plain, reported]), None);
    assert_eq!(total([plain, reported, reported]), None);
}
