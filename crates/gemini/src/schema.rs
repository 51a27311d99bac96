//! The output schema, in the keywords that `responseJsonSchema` honours.

use lariat_provider_core::Warning;
use lariat_provider_http::backend::SchemaProfile;
use serde_json::Value;

pub(crate) fn for_output(schema: &Value, warnings: &mut Vec<Warning>) -> Value {
    let Some(rewritten) = SchemaProfile::GEMINI_OUTPUT.rewrite(schema) else {
        return schema.clone();
    };
    if !rewritten.lost_keywords.is_empty() {
        let lost = Vec::from_iter(rewritten.lost_keywords).join(", ");
        let details = format!("Gemini does not enforce {lost}, so check the answer");
        warnings.push(Warning::compatibility("responseFormat", details));
    }
    rewritten.schema.into_owned()
}
