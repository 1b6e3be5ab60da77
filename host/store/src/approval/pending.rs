//! What a person is shown of a call that waits.

use cofferdam_internal_grant::Change;
use cofferdam_internal_text::visible;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

/// A call that waits for a person.
#[derive(Clone, Debug, Serialize)]
pub struct Pending {
    /// What `approvals approve` takes.
    pub id: String,
    /// The run that asks.
    pub run: Option<String>,
    /// Its role.
    pub role: Option<String>,
    /// Its agent.
    pub agent: Option<String>,
    /// Grants that the call brought on its command line.
    pub grants: Vec<String>,
    /// The tool.
    pub tool: String,
    /// Exactly what the tool gets or got.
    pub arguments: Value,
    /// The `tool` and the `arguments` of the call that has made this one, and that goes on once it is approved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<Value>,
    /// The hosts that it is known to send to, which can be approved for the rest of the run.
    pub hosts: Vec<String>,
    /// Whether it is a flow's question and no call. `tool` then says who asks, and `arguments` holds the details.
    #[serde(rename = "question")]
    pub is_question: bool,
    /// Why approval is needed.
    pub reasons: Vec<String>,
    /// For a call that has run: what approving commits.
    pub diff: Option<String>,
    /// The paths of that diff.
    #[serde(skip)]
    pub changes: Vec<Change>,
    /// Whether approving commits nothing, since the call is a dry run.
    #[serde(skip)]
    pub is_dry_run: bool,
    /// For a call that has run: what approving releases.
    pub output: Option<Value>,
    /// When it was asked for.
    pub created: Timestamp,
    /// When it lapses.
    pub expires: Timestamp,
}

impl Pending {
    /// What a person needs to decide, with hidden characters made visible. Text from the caller or the plugin is quoted
    /// as JSON or indented, so that it cannot pass for a line of ours.
    pub fn prompt(&self) -> String {
        let indent = |text: &str| text.split_terminator('\n').map(|line| format!("  {line}\n")).collect::<String>();
        if self.is_question {
            let details = Some(&self.arguments).filter(|details| !details.is_null());
            let details =
                details.map(|details| format!("Details:\n{}", indent(&format!("{details:#}")))).unwrap_or_default();
            return visible(&format!("The {} asks:\n{}{details}", self.tool, indent(&self.reasons.join("\n")))).into();
        }
        let role = self.role.as_ref().map(|role| format!(", called as `{role}`,")).unwrap_or_default();
        let agent = self.agent.as_ref().map(|agent| format!("The agent `{agent}` asks. ")).unwrap_or_default();
        let mut prompt = format!("{agent}{}{role} needs approval:\n", self.tool);
        prompt.extend(self.reasons.iter().map(|reason| format!("  - {}\n", reason.replace('\n', "\\n"))));
        prompt += &format!("Arguments:\n{}", indent(&format!("{:#}", self.arguments)));
        if !self.grants.is_empty() {
            prompt += &format!("Grants beyond the config:\n{}", indent(&self.grants.join("\n")));
        }
        match self.diff.as_deref() {
            None => prompt += "It has not run yet.\n",
            Some("") => prompt += "It has run, and changes no file.\n",
            Some(diff) => prompt += &format!("It has run, and approving commits this:\n{}", indent(diff)),
        }
        if let Some(output) = &self.output {
            prompt +=
                &format!("Result:\n{}", indent(&output.as_str().map_or_else(|| format!("{output:#}"), Into::into)));
        }
        visible(&prompt).into()
    }
}
