//! Maven. The fetch fills a local repository through `MavenFetch.java`, which runs no plugin. Some plugins choose
//! further files only as they run, so the build tries the project offline, and asks for what Maven then misses.

use anyhow::Result;

use super::Definition;
use super::job::{Part, Step};
use super::paths::{dir_of, in_source, outermost, own};
use super::recipe::{Input, Recipe, Suite, fault};

const POM: &str = "pom.xml";
const CACHE: &str = "/scratch/.m2";

/// Java takes the home directory from the account, which in an image is another. Maven would end even plain output
/// with an escape sequence.
const JAVA_OPTIONS: &str = "-Duser.home=/scratch -Djansi.noreset=true";

pub const DEFINITION: Definition = Definition {
    title: "Maven",
    hosts: &["repo.maven.apache.org", "repo1.maven.org"],
    lock_names: &[],
    is_other_lock: |_| false,
    lock_extensions: &[],
    manifests: &[POM],
    default_locks: |paths| outermost(own(paths)),
    vendor_dir: None,
    write_recipe,
    mount_point: "/deps/maven",
    variables: &[("MAVEN_OPTS", JAVA_OPTIONS)],
    programs: None,
    cache: Some(CACHE),
    test_command: "mvn --batch-mode test",
    tests_run_beside_lock: true,
};

const EMPTY_PROJECT: &str = "<project><modelVersion>4.0.0</modelVersion><groupId>auditdeck</groupId>\
    <artifactId>fetch</artifactId><version>1</version><packaging>pom</packaging></project>";

const COMPONENTS: &str = "<component-set><components><component>\
    <role>org.apache.maven.AbstractMavenLifecycleParticipant</role><role-hint>fetch</role-hint>\
    <implementation>MavenFetch</implementation></component></components></component-set>";

/// Without its record of origins, Maven takes each file whichever repository a POM names.
const FETCH: &str = r#"set -e
javac -J-XX:TieredStopAtLevel=1 -proc:none -nowarn -cp "$(sed -n 's/^Maven home: //p' version)/lib/*" -d classes MavenFetch.java
sed -i "s/>PORT</>${http_proxy##*:}</g" settings.xml
mvn --batch-mode --quiet --settings settings.xml --global-settings settings.xml \
    -Dmaven.repo.local=repository -Dmaven.ext.class.path=classes validate
find repository \( -name _remote.repositories -o -name '*.lastUpdated' -o -name resolver-status.properties \) -delete
"#;

/// Launches get a repository of symlinks, so that Maven can write there without the files being copied. Surefire is
/// given a `java` that does nothing: it finds its providers, and runs no test.
const BUILD: &str = r#"set -e
mkdir -p cache stub/bin
cp -rs /deps/maven cache/repository
echo '<settings><offline>true</offline></settings>' >cache/settings.xml
cp -a cache/. /scratch/.m2
printf '#!/bin/sh\n' >stub/bin/java
chmod +x stub/bin/java
for pom; do
    mvn --batch-mode --fail-never --file "$pom" -Djvm="$PWD/stub/bin/java" test >>log 2>&1 || true
done
name='[A-Za-z0-9_.+-]*[A-Za-z0-9]'
grep -E '^\[(ERROR|FATAL)\]( [0-9]+\) |.*(in offline mode|not be resolved))' log |
    grep -oE "$name:$name:(jar|pom|war|exe|zip|tar\.gz|xml|signature)(:$name){1,2}" | sort -u |
    while IFS=: read -r group artifact type rest; do
        # Maven also names the module or the plugin that needs the absent file.
        case $rest in *:*) file=${rest#*:}-${rest%:*} ;; *) file=$rest ;; esac
        [ -e "/deps/maven/$(echo "$group" | tr . /)/$artifact/${rest#*:}/$artifact-$file.$type" ] && continue
        grep -qF "< $group:$artifact >" log && continue
        echo "wanted $group:$artifact:$type:$rest"
        echo "missing $group:$artifact:$type:$rest could not be fetched"
    done >messages
"#;

fn write_recipe(recipe: &mut Recipe, Input { target, paths, locks, mirror, .. }: Input) -> Result<()> {
    let mut poms = Vec::new();
    for top in locks {
        let dir = dir_of(top);
        recipe.lock(target, top)?;
        for module in paths.iter().filter(|path| path.starts_with(dir) && path.ends_with(POM)) {
            recipe.lock(target, module)?;
        }
        for name in [".mvn/extensions.xml", ".mvn/maven.config"] {
            if target.file(dir.join(name)).is_ok() {
                recipe.lock(target, &dir.join(name))?;
            }
        }
        let pom = in_source(top).display().to_string();
        if pom.contains(['\n', '\r']) {
            return Err(fault(top, "its path has a line break"));
        }
        poms.push(pom);
        recipe.suites.push(Suite::in_dir(dir, [DEFINITION.test_command]));
    }
    // Even a project with no dependencies needs plugins.
    recipe.has_packages = true;
    let Recipe { fetch, build, .. } = recipe;
    for (path, content) in [
        (POM, EMPTY_PROJECT),
        ("MavenFetch.java", include_str!("MavenFetch.java")),
        ("classes/META-INF/plexus/components.xml", COMPONENTS),
        ("settings.xml", &settings(mirror.is_some())),
        ("projects", &poms.join("\n")),
    ] {
        fetch.files.push((path.into(), content.into()));
    }
    fetch.env.extend(mirror.map(|url| ("MIRROR".to_owned(), url.to_owned())));
    fetch
        .steps
        .push(Step { output: Some("version".into()), ..Step::new("", ["mvn", "--batch-mode", "--version"]) });
    fetch.steps.push(Step::new("", ["javac", "-version"]));
    fetch.steps.push(Step::shell("", FETCH));
    fetch.bring_out(Part::Files, "repository");
    build.steps.push(Step::new("", ["sh", "-c", BUILD, "sh"].map(String::from).into_iter().chain(poms)));
    build.bring_out(Part::Cache, "cache");
    // These runs are too short to repay Java's optimising compiler.
    for job in [fetch, build] {
        job.set("MAVEN_OPTS", format!("{JAVA_OPTIONS} -XX:TieredStopAtLevel=1"));
    }
    Ok(())
}

/// A mirror is called `central`, since Maven finds a repository's lists of versions again by its name.
fn settings(has_mirror: bool) -> String {
    let proxies = ["http", "https"].map(|protocol| {
        format!(
            "<proxy><id>{protocol}</id><protocol>{protocol}</protocol><host>127.0.0.1</host>\
             <port>PORT</port></proxy>"
        )
    });
    let mirror = "<mirror><id>central</id><mirrorOf>*</mirrorOf><url>${env.MIRROR}</url></mirror>";
    let mirror = if has_mirror { mirror } else { "" };
    format!("<settings><proxies>{}</proxies><mirrors>{mirror}</mirrors></settings>", proxies.concat())
}
