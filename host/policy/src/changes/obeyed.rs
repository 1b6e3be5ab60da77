//! Files that something outside the sandbox runs or obeys by itself. A change to one waits for a person, unless a grant
//! names it. Sources and build files are not among them: they run only when someone builds or starts them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cofferdam_internal_grant::is_within_any_case;

use super::MAX_NAMED;
use crate::approval::{ApprovalCause, ApprovalCode};

/// Each is the end of a path, at any depth and in any letter case, and stands for all below it too.
const NAMES: [(&str, &str); 6] = [
    (
        "is obeyed or run by AI tools",
        "AGENTS.md AGENTS.override.md AGENT.md CLAUDE.md CLAUDE.local.md GEMINI.md QWEN.md WARP.md SKILL.md .mcp.json \
         .claude .claude.json .claude-plugin .agents .codex .gemini .qwen .cursor .cursorrules .windsurf .windsurfrules \
         .codeium .clinerules .roo .roorules .roomodes .kiro .junie .continue .amazonq .augment .trae .goosehints \
         .aider.conf.yml .opencode opencode.json opencode.jsonc claude_desktop_config.json .config/opencode .config/goose \
         .github/copilot-instructions.md .github/instructions .github/prompts .github/agents .github/chatmodes \
         .github/skills .github/hooks",
    ),
    (
        "is run by editors",
        ".vscode *.code-workspace .idea .zed .devcontainer .devcontainer.json .gitpod.yml .vimrc .exrc .nvim.lua .nvimrc .vim .emacs .emacs.d \
         .dir-locals.el .config/nvim .config/emacs .config/zed .config/Code/User .config/Cursor/User",
    ),
    (
        "is run by continuous integration",
        ".github/workflows .github/actions .gitlab-ci.yml .circleci .buildkite .travis.yml .drone.yml .woodpecker \
         .woodpecker.yml .forgejo/workflows .gitea/workflows azure-pipelines.yml bitbucket-pipelines.yml Jenkinsfile",
    ),
    (
        "is run by version control",
        ".husky .githooks .pre-commit-config.yaml lefthook.yml .lefthook.yml .lefthook .git/hooks .git/config .gitconfig \
         .config/git .hgrc .hg/hgrc",
    ),
    (
        "is run by shells and interpreters when they start",
        ".bashrc .bashrc.d .bash_profile .bash_login .bash_logout .bash_aliases .profile .zshrc .zshenv .zprofile .zlogin \
         .zlogout .oh-my-zsh .kshrc .cshrc .tcshrc .config/fish .config/nushell .config/powershell .tmux.conf .envrc \
         .mise.toml mise.toml .gdbinit .Rprofile sitecustomize.py usercustomize.py .ipython",
    ),
    (
        "is run at login, on a timer or in the place of a command",
        ".xprofile .xinitrc .xsession .xsessionrc .pam_environment .config/autostart .config/systemd .config/environment.d \
         .local/share/systemd .local/share/applications .local/bin .cargo/bin .cargo/env .ssh",
    ),
];
/// These count only in the home directory, or from the root.
const PLACES: &str = "~/bin ~/.cargo/config.toml /etc/profile /etc/profile.d /etc/bash.bashrc /etc/crontab /etc/cron.d \
    /etc/cron.hourly /etc/cron.daily /etc/cron.weekly /etc/cron.monthly /etc/systemd /var/spool/cron";
const PLACE_IS: &str = "is run by the system or in the place of a command";

/// Tells which of the paths that one grant can write are obeyed. Whoever makes it looks up the links.
pub struct Obeyed {
    /// The directory that the names of changes are relative to.
    pub base: PathBuf,
    /// The grant's writable paths.
    pub writable_roots: Vec<PathBuf>,
    /// Absolute paths that no name gives away, such as the target of a link called `.bashrc`, each with what it is.
    pub places: Vec<(PathBuf, &'static str)>,
}

/// [`NAMES`] by their last two bytes, in lower case. A large change asks about every directory above each of its paths.
static BY_END: LazyLock<BTreeMap<[u8; 2], Vec<Name>>> = LazyLock::new(|| {
    let mut by_end = BTreeMap::<_, Vec<_>>::new();
    for (name, what) in Obeyed::names() {
        by_end.entry(end_of(name.as_bytes()).unwrap_or_default()).or_default().push((name, what));
    }
    by_end
});

type Name = (&'static str, &'static str);

fn end_of(bytes: &[u8]) -> Option<[u8; 2]> {
    Some(bytes.last_chunk::<2>()?.map(|byte| byte.to_ascii_lowercase()))
}

fn by_name(path: &Path) -> Option<&'static str> {
    let path = path.as_os_str().as_encoded_bytes();
    let is_ending = |name: &str| {
        let ending = name.trim_start_matches('*');
        let Some(start) = path.len().checked_sub(ending.len() + 1) else { return false };
        (path[start] == b'/' || ending != name) && path[start + 1..].eq_ignore_ascii_case(ending.as_bytes())
    };
    BY_END.get(&end_of(path)?)?.iter().find(|(name, _)| is_ending(name)).map(|(_, what)| *what)
}

impl Obeyed {
    /// What a file is that the config makes part of a prompt.
    pub const CONFIGURED: &'static str = "is a context file or a served flow, and so becomes a prompt";

    /// Each end of a path that is obeyed at any depth, with what it is.
    pub fn names() -> impl Iterator<Item = (&'static str, &'static str)> {
        NAMES.into_iter().flat_map(|(what, names)| names.split_whitespace().map(move |name| (name, what)))
    }

    /// Each path that is obeyed in one place only, with what it is.
    pub fn fixed_places() -> impl Iterator<Item = (&'static str, &'static str)> {
        PLACES.split_whitespace().map(|place| (place, PLACE_IS))
    }

    /// Judges a call that changes the paths with these `names`. Its grant is in `table`, such as `plugins.files`.
    pub fn check<'n>(&self, table: &str, names: impl Iterator<Item = &'n str>) -> Option<ApprovalCause> {
        let mut found = BTreeMap::<_, Vec<String>>::new();
        for name in names {
            let path = self.base.join(name);
            let Some((place, what)) = self.unnamed(&path) else { continue };
            let depth = path.iter().count() - place.iter().count();
            let shown = Path::new(name).ancestors().nth(depth).unwrap_or(place).to_string_lossy().into_owned();
            let listed = found.entry(what).or_default();
            if listed.len() <= MAX_NAMED && !listed.contains(&shown) {
                listed.push(shown);
            }
        }
        if found.is_empty() {
            return None;
        }
        let change = |(what, names): (&str, Vec<String>)| {
            let more = if names.len() > MAX_NAMED { " and more" } else { "" };
            format!("it changes {}{more}, which {what}", names[..names.len().min(MAX_NAMED)].join(", "))
        };
        let changes = found.into_iter().map(change).collect::<Vec<_>>().join("; ");
        let text = format!("{changes}; to write there without approval, name that path in `write` under [{table}]");
        Some(ApprovalCause { code: ApprovalCode::ObeyedFile, text })
    }

    /// The write grants that name an obeyed path or one inside it. The workspace's own directory and those above it do
    /// not count, since they differ from one checkout to the next.
    pub fn named(&self) -> impl Iterator<Item = &Path> {
        let is_named = |root: &&Path| {
            let mut below_workspace = root.ancestors().take_while(|above| !self.base.starts_with(above));
            below_workspace.any(|above| self.what_is(above).is_some())
        };
        self.writable_roots.iter().map(PathBuf::as_path).filter(is_named)
    }

    /// The obeyed file or directory that the absolute `path` is or lies in, and what that is, unless the nearest grant
    /// names it or something inside it.
    pub fn unnamed<'p>(&self, path: &'p Path) -> Option<(&'p Path, &'static str)> {
        let roots = self.writable_roots.iter().filter(|root| path.starts_with(root));
        let root = roots.max_by_key(|root| root.as_os_str().len())?;
        if self.what_is(root).is_some() {
            return None;
        }
        let below_root = path.ancestors().take_while(|above| above != root);
        below_root.filter_map(|above| Some((above, self.what_is(above)?))).last()
    }

    /// What exactly this path is, if it is obeyed.
    fn what_is(&self, path: &Path) -> Option<&'static str> {
        let is_it = |place: &Path| is_within_any_case(place, path) && is_within_any_case(path, place);
        by_name(path).or_else(|| self.places.iter().find(|(place, _)| is_it(place)).map(|(_, what)| *what))
    }
}
