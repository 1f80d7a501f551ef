//! The `_bulk` request of Elasticsearch and OpenSearch, which answers 200 although some of its items have failed.

use serde_json::{Map, Value, json};

/// An action's line, and for all but `delete` the line of its document.
pub struct Item<'a> {
    action: String,
    target: Value,
    pub lines: &'a [u8],
}

/// Empty unless this is a bulk request that can be read.
pub fn items<'a>(path: &str, mut body: &'a [u8]) -> Vec<Item<'a>> {
    let mut items = Vec::new();
    while path.trim_end_matches('/').ends_with("/_bulk") && !body.trim_ascii().is_empty() {
        let mut lines = body.split_inclusive(|&byte| byte == b'\n');
        let first = lines.next().unwrap_or_default();
        let actions: Map<String, Value> = serde_json::from_slice(first).unwrap_or_default();
        let Some((action, target)) = actions.into_iter().next() else {
            return Vec::new();
        };
        let document = lines
            .next()
            .filter(|_| action != "delete")
            .unwrap_or_default();
        let lines;
        (lines, body) = body.split_at(first.len() + document.len());
        items.push(Item {
            action,
            target,
            lines,
        });
    }
    items
}

impl Item<'_> {
    fn result(&self, mut fields: Value) -> Value {
        for key in ["_index", "_id"] {
            fields[key] = self
                .target
                .get(key)
                .cloned()
                .unwrap_or(json!("commitbench"));
        }
        json!({ &self.action: fields })
    }
}

pub fn success(items: &[Item]) -> Value {
    let created =
        |item: &Item| item.result(json!({"status": 201, "result": "created", "_version": 1}));
    json!({"took": 1, "errors": false, "items": Vec::from_iter(items.iter().map(created))})
}

/// Adds items that a full write queue has rejected to an answer.
pub fn with_failures(mut answer: Map<String, Value>, failed: &[Item]) -> Value {
    let error = json!({"type": "es_rejected_execution_exception", "reason": "rejected execution: the write queue is full"});
    let mut all = answer
        .get("items")
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default();
    all.extend(
        failed
            .iter()
            .map(|item| item.result(json!({"status": 429, "error": error}))),
    );
    answer.entry("took").or_insert(json!(1));
    answer.extend([("errors".into(), json!(true)), ("items".into(), all.into())]);
    answer.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_are_answered_in_their_order() {
        let body = b"{\"index\":{\"_id\":\"7\"}}\n{\"a\":1}\n{\"delete\":{\"_id\":\"8\"}}\n{\"create\":{}}\n{\"a\":2}\n";
        let all = items("/orders/_bulk", body);
        assert_eq!(all[1].lines, b"{\"delete\":{\"_id\":\"8\"}}\n");
        let kept = success(&all[..1]).as_object().unwrap().clone();
        let answer = with_failures(kept, &all[1..]);
        let statuses = [
            "/items/0/index/status",
            "/items/1/delete/status",
            "/items/2/create/status",
        ];
        assert_eq!(
            statuses.map(|at| answer.pointer(at).unwrap().as_u64()),
            [201, 429, 429].map(Some)
        );
        assert_eq!(answer["errors"], true);
        assert!(items("/orders", body).is_empty() && items("/_bulk", b"text").is_empty());
    }
}
