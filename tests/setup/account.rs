//! The commands of docs/getting-started/setup.md that make the agent's user, run as printed, and then a real login as that user.

use crate::common::{Home, Outcome};
use crate::rig::{is_root, need};
use crate::{assert_has, read};

/// Runs in mount, process and network namespaces of its own, on copies of the directories that it changes.
const MACHINE: &str = r#"
set -e
mkdir layers
mount -t tmpfs tmpfs layers
mkdir layers/upper layers/work
mount -t overlay -o lowerdir=/etc,upperdir=layers/upper,workdir=layers/work overlay /etc
for directory in /home /root /run /var/log /var/mail; do mount -t tmpfs -o mode=755 tmpfs "$directory"; done
mkdir /run/sshd
busybox ip link set lo up
for key in host laptop backup; do ssh-keygen -q -t ed25519 -N '' -C "$key" -f "$key"; done

adduser --quiet --disabled-password --comment '' cloud
mkdir /root/.ssh /home/cloud/.ssh
backup="restrict,command=\"true\" $(cat backup.pub)"
printf '%s\n' "$backup" "$ROOT_OPTIONS$(cat laptop.pub)" >/root/.ssh/authorized_keys
printf '%s\n' "$backup" "$(cat laptop.pub)" >/home/cloud/.ssh/authorized_keys
HOME=/root bash -e recipe

/usr/sbin/sshd -f /dev/null -h "$PWD/host" -o ListenAddress=127.0.0.1 -o UsePAM=yes
login() {
    ssh -F none -i "$1" -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null \
        -o ConnectionAttempts=30 auditor@127.0.0.1 "$2"
}
login laptop 'touch .ssh/known_hosts && stat -c "%n %U:%G %a" .ssh .ssh/authorized_keys'
login backup true || echo "the restricted key is refused"
"#;

#[test]
fn the_new_user_can_log_in_and_owns_its_ssh_directory() {
    let has_tools =
        ["/usr/sbin/sshd", "/usr/sbin/adduser"].iter().all(|it| std::path::Path::new(it).exists());
    let Some(()) = need(is_root() && has_tools, "root, sshd and adduser") else { return };
    let manual = read(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/getting-started/setup.md"));
    let recipe =
        manual.split("```").find_map(|block| block.strip_prefix("sh\n").filter(|it| it.contains("adduser")));
    let cloud_image = r#"no-port-forwarding,command="echo Log in as cloud; exit 142" "#;
    for variables in [&[][..], &[("SUDO_USER", "cloud"), ("ROOT_OPTIONS", cloud_image)]] {
        let home = Home::new();
        home.write("recipe", recipe.unwrap());
        let mut machine = home.program("unshare");
        machine.args(["--mount", "--propagation=private", "--net", "--pid", "--fork", "--mount-proc"]);
        machine.env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").envs(variables.iter().copied());
        let outcome = Outcome::of(machine.args(["sh", "-c", MACHINE]));
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        assert_has(
            &outcome.stdout,
            &[".ssh auditor:auditor 700", ".ssh/authorized_keys auditor:auditor 600", "key is refused"],
        );
    }
}
