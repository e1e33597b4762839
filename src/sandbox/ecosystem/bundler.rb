# Fetches or installs the gems of each project that the file `projects` lists. The directory with the project's number
# has copies of its files.
#
# A Gemfile and a gemspec are programs, so `fetch` opens neither, and unpacks no gem. For a project with no lock file,
# `install` reads the Gemfile without a network and reports the gems that it names, and the next fetch resolves those.

require "bundler"
require "digest"
require "fileutils"
require "json"
require "rubygems/installer"
require "rubygems/package"
require "rubygems/remote_fetcher"

SOURCE = ENV.fetch("MIRROR", "https://rubygems.org/")
DOWNLOADS = ENV.fetch("DOWNLOADS")
WORK = __dir__

def report(kind, text)
  File.write("#{WORK}/messages", "#{kind} #{text.split.join(" ")}\n", mode: "a")
end

def run(*command, **options)
  system(*command, out: :err, **options)
end

# Only the sections that cannot make Bundler load a plugin.
def parse(lock)
  ENV["BUNDLE_GEMFILE"] = "#{WORK}/none"
  sections = File.read(lock).split(/^(?=\S)/).grep(/\A(GEM|GIT|PLATFORMS|BUNDLED WITH)$/)
  Bundler::LockfileParser.new(sections.join)
end

def download(remotes, name, checksum = nil)
  file = "#{DOWNLOADS}/gems/#{name}.gem"
  name.match?(/\A\w[\w.-]*\z/) && remotes.any? do |remote|
    remote = remote.to_s.sub(%r{\Ahttps?://rubygems\.org/}, SOURCE)
    raise "#{remote} is not a URL" unless remote.match?(%r{\Ahttps?://})

    content = Gem::RemoteFetcher.fetcher.fetch_path("#{remote}gems/#{name}.gem")
    raise "its checksum differs from the lock file's" if checksum && Digest::SHA256.hexdigest(content) != checksum

    warn "Fetched #{name}"
    File.binwrite(file, content)
  rescue StandardError => e
    warn "#{name}: #{e.message}"
  end
end

# A lock file made on another kind of machine may name no build for this one, though the registry has one.
def fetch_gem(builds, checksums)
  spec = builds.first
  release = "#{spec.name}-#{spec.version}"
  # Before 3.3.22, RubyGems takes a build for musl as one for any Linux.
  suitable = builds.select { |it| Gem::Platform.match_spec?(it) }.map(&:full_name).sort_by(&:length)
  suitable = suitable.grep_v(/-musl\w*\z/) unless RUBY_PLATFORM.include?("musl")
  return if suitable.empty? && builds.none? { |it| it.platform.to_s.match?(/darwin|linux/) }

  local = "#{release}-#{Gem::Platform.local.cpu}-linux"
  names = suitable.empty? ? ["#{local}-gnu", local, release] : suitable.reverse
  names.any? { |name| download(spec.source.remotes, name, checksums[name]) } or
    report "missing", "#{spec.name} #{spec.version} could not be fetched"
end

def clone_of(source)
  "#{DOWNLOADS}/git/#{Digest::SHA256.hexdigest(source.uri)}"
end

def fetch_repository(source)
  url = source.uri.sub(%r{\A(git@|git://|ssh://git@)([^:/]+)[:/]}, 'https://\2/')
  environment = { "GIT_ALLOW_PROTOCOL" => "http:https", "GIT_TERMINAL_PROMPT" => "0" }
  File.exist?(clone_of(source)) ||
    run(environment, "git", "clone", "--quiet", "--bare", "--", url, clone_of(source)) ||
    report("missing", "the repository #{source.uri} could not be fetched")
end

# Each line is `NAME REQUIREMENT,... (Gemfile NUMBER)`. The project's code wrote them, so only plain words reach our Gemfile.
def resolve(number, project)
  lines = File.exist?("wanted") ? File.readlines("wanted", chomp: true) : []
  gems = lines.filter_map do |line|
    found = line.match(/\A(\w[\w.-]*) ([\w.,<>=~! ]+) \(Gemfile #{number}\)\z/) and [found[1], found[2].split(",").map(&:strip)]
  end
  return false if gems.empty?

  statements = gems.group_by(&:first).map { |name, all| "gem #{[name, *all.flat_map(&:last).uniq].map(&:dump).join(", ")}" }
  File.write("#{number}/generated", ["source '#{SOURCE.gsub("'", "%27")}'", *statements].join("\n"))
  FileUtils.touch("#{DOWNLOADS}/resolved-#{number}")
  return true if run({ "BUNDLE_GEMFILE" => "#{WORK}/#{number}/generated" }, "bundle", "lock")

  report "missing", "the versions that #{project}/Gemfile asks for could not be resolved"
  false
end

def fetch(projects)
  FileUtils.mkdir_p(["#{DOWNLOADS}/gems", "#{DOWNLOADS}/git"])
  projects.each_with_index do |project, number|
    is_locked = File.exist?("#{number}/Gemfile.lock")
    file = is_locked ? "#{number}/Gemfile.lock" : "#{number}/generated.lock"
    next unless is_locked || resolve(number, project)

    lock = parse(file)
    checksums = File.read(file).scan(/^  (\S+) \((\S+)\) sha256=(\h{64})/).to_h { |name, version, sum| ["#{name}-#{version}", sum] }
    from_git, from_registry = lock.specs.partition { |spec| spec.source.is_a?(Bundler::Source::Git) }
    from_registry.group_by(&:name).each_value { |builds| fetch_gem(builds, checksums) }
    from_git.map(&:source).uniq.each { |source| fetch_repository(source) }
    version = lock.bundler_version.to_s
    next if !is_locked || version.empty? || version == Bundler::VERSION || download([SOURCE], "bundler-#{version}")

    report "note", "Bundler #{version} could not be fetched, so #{Bundler::VERSION} is used"
  end
end

# One at a time, so that a failure costs only that gem, and each after those that it depends on. Returns the failures.
def install_gems
  started = []
  failures = []
  specs = Dir["#{DOWNLOADS}/gems/*.gem"].sort.filter_map do |file|
    [file, Gem::Package.new(file).spec]
  rescue StandardError => e
    failures << "#{File.basename(file)} is damaged: #{e.message}"
    nil
  end
  install = lambda do |(file, spec)|
    next if started.include?(file)

    started << file
    specs.select { |_, other| spec.runtime_dependencies.any? { |it| it.name == other.name } }.each(&install)
    failures << "#{spec.name} #{spec.version} could not be installed" unless install_gem(file)
  end
  specs.each(&install)
  failures
end

def install_gem(file)
  warn "Installing #{File.basename(file, ".gem")}"
  Gem::Specification.reset
  Gem::Installer.at(file, install_dir: Gem.dir, ignore_dependencies: true, env_shebang: true, wrappers: true).install
rescue StandardError => e
  warn e.message
end

def check_out(lock)
  parse(lock).sources.grep(Bundler::Source::Git).each do |source|
    next if File.exist?(source.install_path) || !File.exist?(clone_of(source))

    run("git", "-c", "safe.directory=*", "clone", "--quiet", "--no-checkout", clone_of(source), source.install_path.to_s) &&
      run("git", "checkout", "--quiet", source.revision, chdir: source.install_path.to_s)
  end
end

# Runs in a process of its own, since it evaluates the Gemfile.
def list(number)
  dependencies = Bundler::Definition.build("Gemfile", nil, {}).dependencies.select(&:current_platform?)
  from_git, others = dependencies.partition { |it| it.source.is_a?(Bundler::Source::Git) }
  own, needed = others.partition { |it| it.source.is_a?(Bundler::Source::Path) }
  from_git.each { |it| report "missing", "#{it.name} is from git, and that needs a Gemfile.lock" }
  needed += own.flat_map { |it| it.source.specs.each.flat_map(&:runtime_dependencies) }
  needed.reject! { |it| own.map(&:name).include?(it.name) }
  needed.each { |it| report "wanted", "#{it.name} #{it.requirement} (Gemfile #{number})" }
end

def install(projects)
  failures = install_gems
  is_whole = true
  projects.each_with_index do |project, number|
    environment = { "BUNDLE_GEMFILE" => "#{project}/Gemfile" }
    is_locked = File.exist?("#{number}/Gemfile.lock")
    if is_locked
      check_out("#{number}/Gemfile.lock")
    elsif !File.exist?("#{DOWNLOADS}/resolved-#{number}")
      run(environment, RbConfig.ruby, "#{WORK}/#{File.basename(__FILE__)}", "list", number.to_s, chdir: project)
      next if File.exist?("messages") && File.read("messages").match?(/^wanted .* \(Gemfile #{number}\)$/)
    end
    if !run(environment, "bundle", "install", "--local", chdir: project)
      report "missing", "Bundler does not accept the gems for #{project}/Gemfile"
      is_whole = false
    elsif !is_locked
      FileUtils.cp("#{project}/Gemfile.lock", FileUtils.mkdir_p("tree#{project.delete_prefix("/src")}").first)
    end
  end
  # A lock file also names gems that only other systems use.
  failures.each { |failure| report is_whole ? "note" : "missing", failure }
end

projects = -> { JSON.parse(File.read("projects")) }
case ARGV
in ["fetch"] then fetch(projects.call)
in ["install"] then install(projects.call)
in ["list", number] then list(number)
end
