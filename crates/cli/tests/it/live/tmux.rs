//! A real terminal for one `lariat` command.

use std::time::Duration;

use lariat_testkit::ReplayServer;

use crate::sandbox::*;

pub(super) struct Terminal<'a> {
    sandbox: &'a Sandbox,
    /// Names its files, beside the folder that `lariat` runs in.
    name: String,
}

impl<'a> Terminal<'a> {
    /// Runs `lariat ARGS`, and then prints its status.
    pub(super) async fn open(sandbox: &'a Sandbox, server: &ReplayServer, args: &str) -> Self {
        let terminal = Self { sandbox, name: format!("../tmux-{}", fastrand::u32(..)) };
        let (lariat, url, name) = (env!("CARGO_BIN_EXE_lariat"), server.url(), &terminal.name);
        let command = format!(
            "trap : INT; export EDITOR='sed -i s/draft/final/' LARIAT_MODEL=ollama:m OLLAMA_HOST={url}
            sh -c 'echo $$ > {name}.pid; exec \"$@\"' sh '{lariat}' {args}
            status=$?; stty -a > {name}.stty; echo \"status $status\"; sleep 60"
        );
        terminal
            .tmux(&["new-session", "-d", "-x", "120", "-y", "100", "bash", "-c", &command])
            .await;
        terminal
    }

    pub(super) async fn tmux(&self, args: &[&str]) -> String {
        let mut tmux = self.sandbox.program("tmux");
        let run = ran(tmux.env("LANG", "C.UTF-8").args(["-S", &self.name]).args(args)).await;
        assert_eq!(run.code, 0, "{run:?}");
        run.out
    }

    /// Waits until the screen's last line starts with `prompt` and `seen` is on it, then types.
    pub(super) async fn reply(&self, seen: &str, prompt: &str, keys: &[&str]) {
        for _ in 0..600 {
            let screen = self.tmux(&["capture-pane", "-p"]).await;
            let last_line = screen.trim_end().lines().last().unwrap_or_default();
            if screen.contains(seen) && last_line.starts_with(prompt) {
                self.tmux(&[&["send-keys"], keys].concat()).await;
                return;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let screen = self.tmux(&["capture-pane", "-p"]).await;
        panic!("no {seen:?} and {prompt:?} on:\n{}", screen.trim_end());
    }

    pub(super) async fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.pid());
        assert_eq!(ran(self.sandbox.program("sh").args(["-c", &kill])).await.code, 0);
    }

    /// Whether `lariat` left the terminal fit for a shell.
    pub(super) fn echoes(&self) -> bool {
        let settings = self.sandbox.read(&format!("{}.stty", self.name));
        ["echo", "icanon"].iter().all(|mode| settings.split_whitespace().any(|it| it == *mode))
    }

    /// Closes the window, and waits for `lariat` to end.
    pub(super) async fn close(self) {
        let stat = format!("/proc/{}/stat", self.pid());
        drop(self);
        let has_ended = || std::fs::read_to_string(&stat).map_or(true, |it| it.contains(") Z"));
        wait_until("lariat has ended", has_ended).await;
    }

    fn pid(&self) -> String {
        self.sandbox.read(&format!("{}.pid", self.name)).trim().to_owned()
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        let mut tmux = std::process::Command::new("tmux");
        tmux.arg("-S").arg(self.sandbox.path(&self.name)).arg("kill-server").output().ok();
    }
}
