use super::*;
use crate::model::shell::quote;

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
    Secret::around("postgres://u:wombat%2F9@h/{topic}", &["{topic}"]);
    Secret::within("./run --api-key 'bilby 9' --retries 12345678");
    assert_eq!(
        mask("quokka-token-9 numbat9 wombat/9 bilby 9 12345678"),
        "[hidden] [hidden] [hidden] [hidden] 12345678"
    );
}

#[test]
fn a_command_loses_what_looks_secret_and_nothing_else() {
    for (line, shown) in [
        ("s --db-password=x -v", "s --db-password=[hidden] -v"),
        ("s --smtp-pass x -v", "s --smtp-pass [hidden] -v"),
        ("s '--token=a b c d' -v", "s '--token=[hidden]' -v"),
        (
            "STRIPE_KEY=x java -DstripeKey=y",
            "STRIPE_KEY=[hidden] java -DstripeKey=[hidden]",
        ),
        ("s redis://:p@ss@h:1/0", "s redis://:[hidden]@h:1/0"),
        ("s 'u:x@tcp(h)/d'", "s 'u:[hidden]@tcp(h)/d'"),
        ("s -H 'X-Api-Key: x'", "s -H 'X-Api-Key: [hidden]'"),
        (
            r#"s '{"secret":"x y","n":1}'"#,
            r#"s '{"secret":"[hidden]","n":1}'"#,
        ),
        (
            r#"sh -c 'L password="x";'"#,
            r#"sh -c 'L password="[hidden]";'"#,
        ),
    ] {
        assert_eq!(mask_command(line), shown);
    }
    for line in [
        "s --password-file /run/x --bypass cache --max-tokens 5 --key-deserializer a.B",
        "s --property print.key=true --key {topic} --token $TOKEN --auth -v",
        "s postgres://me@localhost/test http://auth:8080/a order-key={{id}}",
    ] {
        assert_eq!(mask_command(line), line);
    }
}

#[test]
fn output_keeps_a_records_key_and_loses_logins() {
    assert_eq!(
        mask_output("key=0:17 amqp://u:x@h password = y eyJhbGc.eyJzdWIi.c2ln password refused"),
        "key=0:17 amqp://u:[hidden]@h password = [hidden] [hidden] password refused"
    );
}
