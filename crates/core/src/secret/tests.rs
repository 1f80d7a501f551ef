use super::*;
use crate::shell::quote;

#[test]
fn an_ordinary_word_is_masked_only_as_a_whole_word() {
    ["plover", "4417", "Zq9/hush", "1"]
        .into_iter()
        .for_each(remember);
    assert_eq!(
        mask("bad sasl.plover 'plover', 1 pin 4417 in 100441700. Saw xZq9/hushé"),
        "bad sasl.plover '[hidden]', 1 pin [hidden] in 100441700. Saw x[hidden]é"
    );
}

#[test]
fn a_secret_is_masked_however_it_is_escaped() {
    let secret = "a\"b: é=$4'17\nz";
    remember(secret);
    for form in [
        secret,
        r#"a\"b: \u00e9=$4'17\nz"#,
        r#"a\\\"b\:\ é\=$4'17\\nz"#,
        "a%22b%3A%20%C3%A9%3D%244%2717%0Az",
        quote(secret).trim_matches(['"', '\'']),
    ] {
        assert_eq!(mask(&format!("was {form} then")), "was [hidden] then");
    }
}

#[test]
fn the_parts_of_a_secret_that_a_program_may_print_alone_are_masked() {
    Secret::new("Bearer quokka-token-9");
    Secret::new("Server=db;Password=numbat9;Port=5");
    Secret::named("URL", "postgres://u:wombat%2F9@h/{topic}");
    Secret::shell_line("./run --api-key 'bilby 9' --retries 12345 https://h.test/hooks/T0a1b2c3d4");
    Secret::shell_line("./run --db-pass=dingo-dog -pPossum7");
    Secret::new("host=db pwd=Echidna7");
    assert_eq!(
        mask("dingo-dog Possum7 Echidna7"),
        "[hidden] [hidden] [hidden]"
    );
    assert_eq!(
        mask("quokka-token-9 numbat9 wombat/9 bilby 9 12345 T0a1b2c3d4"),
        "[hidden] [hidden] [hidden] [hidden] 12345 [hidden]"
    );
}

#[test]
fn a_command_is_shown_as_far_as_it_is_plainly_harmless() {
    for (line, shown) in [
        ("s --db-password=x -v", "s [hidden]"),
        ("s --smtp-pass x -v", "s --smtp-pass [hidden]"),
        ("s -p admin {topic}", "s -p [hidden] {topic}"),
        ("s -padmin", "s [hidden]"),
        ("s -p 'two small words'", "s -p [hidden]"),
        ("STRIPE_KEY=x java -jar a.jar", "[hidden] a.jar"),
        ("s https://hooks.test/services/abc", "s [hidden]"),
        ("s --url http://localhost:1/?sig=a", "s --url [hidden]"),
        ("s --cookie id=abc", "s --cookie [hidden]"),
        ("s -H 'Authorization: ApiKey x'", "s -H [hidden]"),
        ("s c2VjcmV0= x", "s [hidden]"),
        ("s unguessable", "s [hidden]"),
    ] {
        assert_eq!(public::shell_line(line), shown);
    }
    assert!(!public::is_public("DB_PASSWORD", "$ECRET_2024"));
    for line in [
        "java -jar target/orders-1.jar  --mode lossy --token $TOKEN --key {topic}",
        "./not/built/yet -m orders.main {http}/orders",
        "s --retries=5 wait.ms=1.5s http://localhost:8080 Cargo.toml | cat",
    ] {
        assert_eq!(public::shell_line(line), line);
    }
}

#[test]
fn a_private_value_does_not_mangle_text_that_shares_a_word_with_it() {
    Secret::named("DB", "jdbc:postgresql://{db}/orders");
    Secret::shell_line("sh -c 'python3 -m confluent_kafka; java -jar target/orders-1.jar'");
    let text =
        "python3 confluent_kafka target/orders-1.jar POST /orders jdbc:postgresql://h/orders";
    assert_eq!(mask(text), text);
}

#[test]
fn output_loses_all_of_a_header_that_holds_a_login() {
    for (line, shown) in [
        (
            "curl -H 'Authorization: ApiKey a1' x",
            "curl -H 'Authorization: [hidden]' x",
        ),
        (
            "{'Authorization': 'Token a1', 'n': 1}",
            "{'Authorization': '[hidden]', 'n': 1}",
        ),
        (
            "[('Authorization', b'Token a1')]",
            "[('Authorization', b'[hidden]')]",
        ),
        (
            "Authorization: Digest u=\"a\", r=\"b\"\nnext",
            "Authorization: [hidden]\nnext",
        ),
        ("Set-Cookie: a=b; c=d", "Set-Cookie: [hidden]"),
        ("GET /x?sig=a1 200", "GET /x?sig=[hidden] 200"),
    ] {
        assert_eq!(mask_output(line), shown);
    }
}

#[test]
fn output_keeps_a_records_key_and_loses_logins() {
    assert_eq!(
        mask_output("key=0:17 amqp://u:x@h password = y eyJhbGc.eyJzdWIi.c2ln password refused"),
        "key=0:17 amqp://u:[hidden]@h password = [hidden] [hidden] password refused"
    );
}
