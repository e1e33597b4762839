// Fetches what a Maven project needs, as an extension of a Maven that was started on an empty project.
//
// Maven itself never opens the target: it would load the extensions that a POM, or any parent of it, names. Here the
// POMs are only read as models, and every plugin and extension is downloaded but not loaded.

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import java.util.regex.*;
import org.apache.maven.AbstractMavenLifecycleParticipant;
import org.apache.maven.MavenExecutionException;
import org.apache.maven.RepositoryUtils;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.model.*;
import org.apache.maven.model.building.*;
import org.apache.maven.plugin.internal.PluginDependenciesResolver;
import org.apache.maven.plugin.version.*;
import org.apache.maven.project.ProjectBuildingRequest.RepositoryMerging;
import org.apache.maven.project.ProjectModelResolver;
import org.apache.maven.repository.internal.ArtifactDescriptorUtils;
import org.codehaus.plexus.PlexusContainer;
import org.codehaus.plexus.util.ReaderFactory;
import org.codehaus.plexus.util.xml.*;
import org.codehaus.plexus.util.xml.pull.XmlPullParserException;
import org.eclipse.aether.DefaultRepositorySystemSession;
import org.eclipse.aether.RepositorySystem;
import org.eclipse.aether.artifact.*;
import org.eclipse.aether.collection.CollectRequest;
import org.eclipse.aether.impl.RemoteRepositoryManager;
import org.eclipse.aether.repository.*;
import org.eclipse.aether.resolution.*;
import org.eclipse.aether.transfer.*;

public class MavenFetch extends AbstractMavenLifecycleParticipant implements WorkspaceReader {
    /** Large, bound to every project, and of no use without a network. */
    static final List<String> SKIPPED_PLUGINS = Arrays.asList("maven-site-plugin", "maven-deploy-plugin");
    static final List<String> TEST_PLUGINS = Arrays.asList("maven-surefire-plugin", "maven-failsafe-plugin");

    static class Progress extends AbstractTransferListener {
        @Override
        public void transferSucceeded(TransferEvent event) {
            String name = event.getResource().getFile().getName();
            if (!name.endsWith(".pom") && !name.endsWith(".xml")) {
                System.err.println("Fetched " + name);
            }
        }
    }

    PlexusContainer container;
    MavenSession maven;
    RepositorySystem system;
    DefaultRepositorySystemSession session;
    /** The target's own modules, by group and name. */
    final Map<String, Model> modules = new LinkedHashMap<>();
    final Set<String> tried = new HashSet<>();

    @Override
    @SuppressWarnings("deprecation")
    public void afterProjectsRead(MavenSession started) throws MavenExecutionException {
        try {
            maven = started;
            container = maven.getContainer();
            system = container.lookup(RepositorySystem.class);
            session = new DefaultRepositorySystemSession(maven.getRepositorySession()).setWorkspaceReader(this);
            session.setTransferListener(new Progress());
            for (String pom : lines("projects")) {
                fetchProject(new File(pom));
            }
        } catch (Exception error) {
            throw new MavenExecutionException(String.valueOf(error.getMessage()), error);
        }
    }

    void fetchProject(File top) throws Exception {
        modules.clear();
        File settings = new File(top.getParentFile(), ".mvn");
        Properties properties = new Properties();
        for (String options : lines(new File(settings, "maven.config").getPath())) {
            for (Matcher option = Pattern.compile("-D\\s*([^=\\s]+)=(\\S*)").matcher(options); option.find(); ) {
                properties.setProperty(option.group(1), option.group(2));
            }
        }
        readModules(top, properties);
        if (modules.isEmpty()) {
            return;
        }
        Model first = modules.values().iterator().next();
        File extensions = new File(settings, "extensions.xml");
        if (extensions.isFile()) {
            try (InputStream content = new FileInputStream(extensions)) {
                for (Xpp3Dom it : Xpp3DomBuilder.build(ReaderFactory.newXmlReader(content)).getChildren()) {
                    fetchPlugin(plugin(child(it, "groupId"), child(it, "artifactId"), child(it, "version")), first);
                }
            } catch (XmlPullParserException | IOException error) {
                report("missing", extensions + " cannot be read: " + error.getMessage());
            }
        }
        for (Model module : modules.values()) {
            fetchModule(module);
        }
        for (String coordinates : lines("wanted")) {
            if (coordinates.matches("[\\w.-]+(:[\\w.+-]+){3,4}") && !coordinates.contains("..")) {
                fetchWithDependencies(new DefaultArtifact(coordinates), first);
            }
        }
    }

    /** A module may import another, so one that cannot be read is tried again while others can. */
    void readModules(File top, Properties properties) throws Exception {
        Set<File> seen = new HashSet<>();
        List<File> pending = new ArrayList<>(Collections.singleton(top));
        for (int failures = 0; !pending.isEmpty(); ) {
            File pom = pending.remove(0).getCanonicalFile();
            pom = pom.isDirectory() ? new File(pom, "pom.xml") : pom;
            if (seen.contains(pom)) {
                continue;
            }
            try {
                Model model = readModel(pom, properties);
                seen.add(pom);
                failures = 0;
                modules.put(model.getGroupId() + ":" + model.getArtifactId(), model);
                for (String module : model.getModules()) {
                    pending.add(new File(pom.getParentFile(), module));
                }
            } catch (ModelBuildingException error) {
                if (failures++ < pending.size()) {
                    pending.add(pom);
                } else {
                    ModelProblem cause = error.getProblems().get(error.getProblems().size() - 1);
                    report("missing", pom + " cannot be read: " + cause.getMessage());
                }
            }
        }
    }

    Model readModel(File pom, Properties properties) throws Exception {
        DefaultModelBuildingRequest request = new DefaultModelBuildingRequest();
        request.setPomFile(pom).setProcessPlugins(true).setTwoPhaseBuilding(true);
        request.setValidationLevel(ModelBuildingRequest.VALIDATION_LEVEL_MINIMAL);
        request.setSystemProperties(maven.getSystemProperties()).setUserProperties(properties);
        request.setModelResolver(new ProjectModelResolver(session, null, system, container.lookup(RemoteRepositoryManager.class),
                maven.getCurrentProject().getRemoteProjectRepositories(), RepositoryMerging.POM_DOMINANT, null));
        ModelBuilder builder = container.lookup(ModelBuilder.class);
        ModelBuildingResult partial = builder.build(request);
        // Any other packaging is defined by an extension, and mostly uses the plugins of a jar.
        if (!partial.getEffectiveModel().getPackaging().matches("pom|jar|war|ear|ejb|rar|maven-plugin")) {
            partial.getEffectiveModel().setPackaging("jar");
        }
        return builder.build(request, partial).getEffectiveModel();
    }

    void fetchModule(Model module) throws Exception {
        CollectRequest request = new CollectRequest().setRepositories(repositories(module.getRepositories()));
        request.setRootArtifact(new DefaultArtifact(module.getGroupId(), module.getArtifactId(), "pom", module.getVersion()));
        for (Dependency it : module.getDependencies()) {
            request.addDependency(RepositoryUtils.toDependency(it, session.getArtifactTypeRegistry()));
        }
        for (Dependency it : managed(module)) {
            request.addManagedDependency(RepositoryUtils.toDependency(it, session.getArtifactTypeRegistry()));
        }
        DependencyResult result = resolve(request);
        for (Exception error : result.getCollectExceptions()) {
            report("missing", error.getMessage());
        }
        Map<String, String> versions = new HashMap<>();
        for (ArtifactResult it : result.getArtifactResults()) {
            Artifact artifact = it.getRequest().getArtifact();
            versions.put(artifact.getGroupId() + ":" + artifact.getArtifactId(), artifact.getBaseVersion());
            if (!it.isResolved()) {
                report("missing", artifact + " could not be fetched");
            }
        }
        for (Extension it : module.getBuild().getExtensions()) {
            fetchPlugin(plugin(it.getGroupId(), it.getArtifactId(), it.getVersion()), module);
        }
        for (Plugin plugin : module.getBuild().getPlugins()) {
            if (SKIPPED_PLUGINS.contains(plugin.getArtifactId())) {
                continue;
            }
            fetchPlugin(plugin, module);
            fetchNamedIn((Xpp3Dom) plugin.getConfiguration(), module);
            for (PluginExecution execution : plugin.getExecutions()) {
                fetchNamedIn((Xpp3Dom) execution.getConfiguration(), module);
            }
            if (TEST_PLUGINS.contains(plugin.getArtifactId()) && plugin.getVersion() != null) {
                fetchTestProviders(plugin.getVersion(), versions, module);
            }
        }
    }

    /** Surefire chooses these only when it is about to run tests, by the frameworks that it finds. */
    void fetchTestProviders(String surefire, Map<String, String> versions, Model module) throws Exception {
        String provider = "org.apache.maven.surefire:surefire-";
        String[][] needs = {
            {"junit:junit", provider + "junit3", provider + "junit4", provider + "junit47"},
            {"org.testng:testng", provider + "testng", provider + "testng-utils"},
            {"org.junit.platform:junit-platform-commons", provider + "junit-platform", "org.junit.platform:junit-platform-launcher"},
            {"org.junit.jupiter:junit-jupiter-api", "org.junit.jupiter:junit-jupiter-engine"},
        };
        for (String[] need : needs) {
            for (int index = 1; versions.containsKey(need[0]) && index < need.length; index++) {
                String version = need[index].startsWith(provider) ? surefire : versions.get(need[0]);
                fetchWithDependencies(new DefaultArtifact(need[index] + ":" + version), module);
            }
        }
    }

    /** What a plugin's configuration names, such as the compiler's annotation processors. */
    void fetchNamedIn(Xpp3Dom element, Model module) throws Exception {
        if (element == null) {
            return;
        }
        String group = child(element, "groupId"), name = child(element, "artifactId"), version = child(element, "version");
        for (Dependency it : managed(module)) {
            if (version == null && it.getGroupId().equals(group) && it.getArtifactId().equals(name)) {
                version = it.getVersion();
            }
        }
        if (group != null && name != null && version != null) {
            String type = Objects.toString(child(element, "type"), "jar");
            fetchWithDependencies(new DefaultArtifact(group, name, child(element, "classifier"), type, version), module);
        }
        for (Xpp3Dom inner : element.getChildren()) {
            fetchNamedIn(inner, module);
        }
    }

    /** A failure is left for the offline build to report, which knows whether the plugin is needed. */
    void fetchPlugin(Plugin plugin, Model module) throws Exception {
        if (!tried.add(plugin.getId() + plugin.getDependencies())) {
            return;
        }
        List<RemoteRepository> repositories = repositories(module.getPluginRepositories());
        PluginDependenciesResolver resolver = container.lookup(PluginDependenciesResolver.class);
        try {
            if (plugin.getVersion() == null) {
                PluginVersionRequest request = new DefaultPluginVersionRequest(plugin, session, repositories);
                plugin.setVersion(container.lookup(PluginVersionResolver.class).resolve(request).getVersion());
            }
            resolver.resolve(plugin, resolver.resolve(plugin, repositories, session), null, repositories, session);
        } catch (Exception error) {
            System.err.println(error.getMessage());
        }
    }

    void fetchWithDependencies(Artifact artifact, Model module) throws Exception {
        if (tried.add(artifact.toString())) {
            List<Repository> both = new ArrayList<>(module.getRepositories());
            both.addAll(module.getPluginRepositories());
            resolve(new CollectRequest(new org.eclipse.aether.graph.Dependency(artifact, "runtime"), repositories(both)));
        }
    }

    /** Goes on past whatever cannot be fetched. */
    DependencyResult resolve(CollectRequest request) {
        try {
            return system.resolveDependencies(session, new DependencyRequest(request, null));
        } catch (DependencyResolutionException error) {
            System.err.println(error.getMessage());
            return error.getResult();
        }
    }

    List<RemoteRepository> repositories(List<Repository> declared) {
        List<RemoteRepository> repositories = new ArrayList<>();
        for (Repository it : declared) {
            repositories.add(ArtifactDescriptorUtils.toRemoteRepository(it));
        }
        return system.newResolutionRepositories(session, repositories);
    }

    @Override
    public WorkspaceRepository getRepository() {
        return new WorkspaceRepository("target", modules.keySet().toString());
    }

    /** A module's POM stands for all of its files, since none is opened but that. */
    @Override
    public File findArtifact(Artifact artifact) {
        Model module = modules.get(artifact.getGroupId() + ":" + artifact.getArtifactId());
        boolean isSame = module != null && (module.getVersion().equals(artifact.getBaseVersion()) || artifact.getVersion().contains("${"));
        return isSame ? module.getPomFile() : null;
    }

    @Override
    public List<String> findVersions(Artifact artifact) {
        Model module = modules.get(artifact.getGroupId() + ":" + artifact.getArtifactId());
        return module == null ? Collections.<String>emptyList() : Collections.singletonList(module.getVersion());
    }

    static List<Dependency> managed(Model module) {
        DependencyManagement management = module.getDependencyManagement();
        return management == null ? Collections.<Dependency>emptyList() : management.getDependencies();
    }

    static Plugin plugin(String group, String name, String version) {
        Plugin plugin = new Plugin();
        plugin.setGroupId(group);
        plugin.setArtifactId(name);
        plugin.setVersion(version);
        return plugin;
    }

    static String child(Xpp3Dom element, String name) {
        return element.getChild(name) == null ? null : element.getChild(name).getValue();
    }

    static List<String> lines(String file) throws IOException {
        Path path = Paths.get(file);
        byte[] content = Files.isRegularFile(path) ? Files.readAllBytes(path) : new byte[0];
        return Arrays.asList(new String(content, StandardCharsets.UTF_8).split("\n"));
    }

    void report(String kind, String text) throws IOException {
        String line = kind + " " + text.replaceAll("\\s+", " ") + "\n";
        if (tried.add(line)) {
            Files.write(Paths.get("messages"), line.getBytes(StandardCharsets.UTF_8), StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        }
    }
}
