use cofferdam_internal_grant::{Change, ChangeKind};

use super::*;

#[test]
fn an_output_has_to_fit_its_schema() {
    let schema = Schema::new(json!({ "type": "object", "required": ["rows"] }));
    for (output, expected) in [
        (Some(Output::Json(json!({ "rows": [] }))), "ok"),
        (Some(Output::Json(json!({}))), "error output_schema"),
        (Some(Output::Text("rows".into())), "error output_schema"),
        (None, "error output_schema"),
    ] {
        assert_eq!(passes(schema.check_output("t", output.as_ref())), expected, "{output:?}");
    }
}

#[test]
fn personal_data_in_a_result_is_redacted_held_or_blocked_for_the_roles_of_its_guard() {
    for (action, role, expected, left) in [
        (PersonalAction::Redact, "clerk", "ok", "[redacted:ssn]"),
        (PersonalAction::Hold, "clerk", "asks personal_data", "078-05-1120"),
        (PersonalAction::Block, "clerk", "denied personal_data", "078-05-1120"),
        (PersonalAction::Block, "auditor", "ok", "078-05-1120"),
    ] {
        let (kinds, roles) = (PersonalKind::ALL.into(), Some(vec!["clerk".into()]));
        let personal_data = vec![PersonalGuard { kinds, tools: None, roles, arguments: None, results: Some(action) }];
        let guards = Policy::new(Restrictions { personal_data, ..Restrictions::default() }).guards(Some(role), "t");
        let mut output = Output::Text("078-05-1120".into());
        assert_eq!(verdict(guards.screen_output(&mut output)), expected, "{action:?} {role}");
        assert_eq!(output, Output::Text(left.into()));
    }
}

#[test]
fn a_mark_may_be_mentioned_or_added_and_may_not_replace_text() {
    let secrets = secrets();
    for (old, new, expected) in [
        ("one\ntwo\n", "one\n", "ok"),
        ("one\ntwo\n", "one\n[Cut after line 1. Read on with start_line=2]", "denied lossy_write"),
        ("one\ntwo\n", "see `[Cut after line 1. Read on with start_line=2]`", "ok"),
        ("one\n", "one\n[Cut after line 1. Read on with start_line=2]", "ok"),
        ("to a@b.example", "to [redacted:email]", "denied lossy_write"),
        ("key = hunter2-hunter2", "key = [secret:TOKEN]", "denied lossy_write"),
        ("key = x", "key = [secret:UNKNOWN]", "ok"),
    ] {
        let marked = MarkedText::find("a.txt", new.into(), old.len() as u64, &secrets).unwrap();
        assert_eq!(passes(marked.map_or(Ok(()), |marked| marked.check_against(old.into()))), expected, "{new}");
    }
}

#[test]
fn an_edit_that_the_run_has_not_seen_is_not_overwritten() {
    assert_eq!([&[][..], &["a.txt".to_owned()]].map(check_unseen_edits).map(passes), ["ok", "conflict conflict"]);
    let text = Output::Text("one\ntwo\n".into());
    for (tool, arguments, status, is_cut, counts_as_seen) in [
        ("files_read", json!({}), Status::Ok, false, true),
        ("files_read", json!({}), Status::Ok, true, false),
        ("files_read", json!({}), Status::Error, false, false),
        ("files_read", json!({ "end_line": 2 }), Status::Ok, false, false),
        ("files_read", json!({ "end_line": 9 }), Status::Ok, false, true),
        ("files_stat", json!({}), Status::Ok, false, false),
        ("words_count", json!({}), Status::Ok, false, true),
    ] {
        let is_bundled = tool.starts_with("files_");
        let shown = Shown { tool, is_bundled, arguments: &arguments, status, output: Some(&text), is_cut };
        assert_eq!(shown.shows(&[]), counts_as_seen, "{tool} {arguments}");
    }
}

#[test]
fn a_change_to_an_obeyed_file_asks_unless_its_grant_names_it() {
    for (grant, path, expected) in [
        ("/w", "src/main.rs", "ok"),
        ("/w", "AGENTS.md", "asks obeyed_file"),
        ("/w", "sub/agents.MD", "asks obeyed_file"),
        ("/w", "MY-AGENTS.md", "ok"),
        ("/w", ".github/workflows/ci.yml", "asks obeyed_file"),
        ("/w/.github/workflows", ".github/workflows/ci.yml", "ok"),
        ("/w", "prompt.md", "asks obeyed_file"),
    ] {
        let places = vec![("/w/prompt.md".into(), Obeyed::CONFIGURED)];
        let obeyed = Obeyed { base: "/w".into(), writable_roots: vec![grant.into()], places };
        assert_eq!(verdict(Ok(obeyed.check("plugins.files", [path].into_iter()))), expected, "{grant} {path}");
    }
}

#[test]
fn a_call_that_itself_completes_the_pair_of_labels_asks_before_its_commit() {
    let guards = Policy::new(Restrictions::default()).guards(None, "t");
    for (earlier, own, changes, expected) in [
        ("untrusted", "private", 1, "asks flow"),
        ("", "private untrusted", 1, "asks flow"),
        ("untrusted", "private", 0, "ok"),
        ("private", "private", 1, "ok"),
    ] {
        let RunFacts { private, untrusted, .. } = having_read(own);
        let admission = guards.admit(&call(&caller(None), "t", &json!({})), WRITES, &having_read(earlier)).unwrap();
        let changes = vec![Change { path: "a".into(), kind: ChangeKind::Create }; changes];
        let effects = Effects { private, untrusted, changes, ..Effects::default() };
        assert_eq!(verdict(Ok(admission.exposure.check_changes(&effects))), expected, "{earlier}, {own}");
    }
}
