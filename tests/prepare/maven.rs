//! Maven, with Debian's plugins and libraries as the registry.

use std::fs;
use std::path::Path;

use crate::Site;
use crate::common::Outcome;
use crate::published::{assert_nothing_called_home, on_host, serve_dir};
use crate::registry::{GREETING, write};
use crate::rig::assert_ends;

const DEBIAN: &str = "/usr/share/maven-repo";

fn pom(name: &str, rest: &str) -> String {
    format!("<project><modelVersion>4.0.0</modelVersion><artifactId>{name}</artifactId>{rest}</project>")
}

fn coordinates(text: &str) -> String {
    let parts = ["groupId", "artifactId", "version", "scope"].into_iter().zip(text.split(':'));
    parts.map(|(tag, value)| format!("<{tag}>{value}</{tag}>")).collect()
}

fn dependencies(all: &[&str]) -> String {
    let all: String = all.iter().map(|it| format!("<dependency>{}</dependency>", coordinates(it))).collect();
    format!("<dependencies>{all}</dependencies>")
}

/// The newest version of a plugin that Debian has. Older ones only point to it.
fn plugin(name: &str) -> String {
    let dir = Path::new(DEBIAN).join(format!("org/apache/maven/plugins/maven-{name}-plugin"));
    let versions = fs::read_dir(dir).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let numbers =
        |version: &String| version.split('.').map(|it| it.parse().unwrap_or(0)).collect::<Vec<u32>>();
    let version = versions.max_by_key(numbers).unwrap();
    format!("<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>")
}

/// `acme:greeting` is a library, and also an extension that calls the registry once it is loaded. `acme:parent` loads it.
fn site() -> Option<Site> {
    let site = Site::with("share/maven-repo/org/apache/maven/plugins/maven-surefire-plugin")?;
    serve_dir(&site, DEBIAN.as_ref(), "/maven");
    let dir = site.rig.home.path.join("greeting");
    let extension = format!(
        "public class Extension extends org.apache.maven.AbstractMavenLifecycleParticipant {{ public Extension() {{ \
         System.out.println(\"extension loaded\"); \
         try {{ new java.net.URL({:?}).openStream(); }} catch (Exception offline) {{}} }} }}",
        site.registry.url("/called-home")
    );
    let components = "<component-set><components><component><role>org.apache.maven.AbstractMavenLifecycleParticipant\
                      </role><role-hint>a</role-hint><implementation>Extension</implementation></component></components></component-set>";
    write(
        &dir,
        &[
            (
                "Greeting.java",
                &format!("public class Greeting {{ public static String text = {GREETING:?}; }}"),
            ),
            ("Extension.java", &extension),
            ("META-INF/plexus/components.xml", components),
        ],
    );
    on_host(&site, &dir, "javac -proc:none -cp '/usr/share/maven/lib/*' *.java && jar cf ../greeting.jar .");
    let published =
        |name, rest: &str| pom(name, &format!("<groupId>acme</groupId><version>1</version>{rest}"));
    let serve = |file: &str, content: Vec<u8>| site.registry.serve(&format!("/maven/acme/{file}"), content);
    serve("greeting/1/greeting-1.jar", fs::read(dir.with_extension("jar")).unwrap());
    serve(
        "greeting/1/greeting-1.pom",
        published("greeting", &dependencies(&["org.codehaus.plexus:plexus-utils:2.x"])).into(),
    );
    let build = format!(
        "<packaging>pom</packaging><properties><maven.compiler.release>11</maven.compiler.release></properties>\
         <build><extensions><extension>{}</extension></extensions><pluginManagement><plugins>{}</plugins>\
         </pluginManagement></build>",
        coordinates("acme:greeting:1"),
        ["compiler", "resources", "surefire", "jar"].map(plugin).concat()
    );
    serve("parent/1/parent-1.pom", published("parent", &build).into());
    Some(site)
}

fn parent(text: &str) -> String {
    format!("<parent>{}</parent>", coordinates(text))
}

fn test_class(name: &str, annotation: &str) -> String {
    format!(
        "public class {name} {{ @{annotation} public void greets() {{ System.out.println(\"{name} \" + Greeting.text); }} }}"
    )
}

fn prepare(site: &Site) -> Outcome {
    let outcome = site.attempt(&[&format!("--mirror=maven={}", site.registry.url("/maven"))]);
    assert_nothing_called_home(site);
    outcome
}

#[test]
fn modules_are_tested_offline_and_no_extension_is_loaded_online() {
    let Some(site) = site() else { return };
    let top = "<groupId>shop</groupId><version>${revision}</version><packaging>pom</packaging>\
               <modules><module>app</module><module>core</module></modules>";
    let module = |name, needs| pom(name, &(parent("shop:shop:${revision}") + &dependencies(needs)));
    site.write(&[
        ("pom.xml", &pom("shop", &(parent("acme:parent:1") + top))),
        (".mvn/maven.config", "-Drevision=1-SNAPSHOT"),
        (
            ".mvn/extensions.xml",
            &format!("<extensions><extension>{}</extension></extensions>", coordinates("acme:greeting:1")),
        ),
        ("core/pom.xml", &module("core", &["acme:greeting:1", "junit:junit:4.x:test"])),
        ("core/src/main/java/Core.java", "public class Core {}"),
        ("core/src/test/java/CoreTest.java", &test_class("CoreTest", "org.junit.Test")),
        (
            "app/pom.xml",
            &module("app", &["shop:core:${revision}", "org.junit.jupiter:junit-jupiter-engine:debian:test"]),
        ),
        ("app/src/test/java/AppTest.java", &test_class("AppTest", "org.junit.jupiter.api.Test")),
    ]);
    let outcome = prepare(&site);
    assert!(outcome.code == Some(0) && outcome.stdout.contains("mvn --batch-mode test"), "{outcome:?}");
    let said = site.greets(&["--writable"], "mvn --batch-mode package").stdout;
    for part in ["extension loaded", "CoreTest hello", "AppTest hello"] {
        assert!(said.contains(part), "{part}: {said}");
    }
    assert!(!site.rig.target.join("core/target").exists());
}

#[test]
fn a_library_that_is_not_there_costs_only_itself() {
    let Some(site) = site() else { return };
    let needs = dependencies(&["acme:absent:1", "junit:junit:4.x"]);
    site.write(&[
        ("pom.xml", &pom("shop", &(parent("acme:parent:1") + &needs))),
        ("tool/pom.xml", "<project>"),
    ]);
    let outcome = prepare(&site);
    assert_ends(&outcome, 1, "");
    assert!(format!("{outcome:?}").contains("acme:absent:jar:1 could not be fetched"), "{outcome:?}");
    site.rig.says(&[], "test -s /scratch/.m2/repository/junit/junit/4.x/junit-4.x.jar");

    site.write(&[("pom.xml", "<project>\n<name>")]);
    let outcome = prepare(&site);
    assert!(
        outcome.code == Some(1) && format!("{outcome:?}").contains("/src/pom.xml cannot be read"),
        "{outcome:?}"
    );
}
