<?php
// Runs Composer for each project that the file `projects` lists. The directory with the project's number has copies of
// its composer.json and composer.lock.
//
// `fetch` gives Composer files of our own making, which hold only names, versions and the URLs of archives. Scripts,
// plugins and settings are left out, and so are sources, for which Composer would run git, hg or p4 with the target's
// arguments. `install` has no network, and runs in the target.

const ARCHIVES = ['zip', 'tar'];
const REQUIREMENTS = [
    'name', 'version', 'require', 'require-dev', 'conflict', 'replace', 'provide', 'minimum-stability', 'prefer-stable',
];

function report(string $kind, string $text): void
{
    file_put_contents(__DIR__ . '/messages', $kind . ' ' . preg_replace('/\s+/', ' ', $text) . "\n", FILE_APPEND);
}

function load(string $file): object
{
    return json_decode(file_get_contents($file), false, 512, JSON_THROW_ON_ERROR);
}

function save(string $file, $value): void
{
    is_dir(dirname($file)) || mkdir(dirname($file), 0777, true);
    file_put_contents($file, json_encode($value, JSON_PRETTY_PRINT | JSON_UNESCAPED_SLASHES | JSON_THROW_ON_ERROR));
}

function only($object, array $keys): array
{
    return array_intersect_key((array) $object, array_flip($keys));
}

function run(string $dir, string ...$command): bool
{
    return proc_close(proc_open($command, [STDIN, STDERR, STDERR], $pipes, $dir)) === 0;
}

function is_url($url): bool
{
    return is_string($url) && preg_match('~^https?://~', $url);
}

/** A package's description, without its source. */
function essentials($package): array
{
    $links = ['require', 'conflict', 'replace', 'provide'];
    return only($package, ['name', 'version', 'type', 'autoload', 'bin', 'extra', 'dist', ...$links]);
}

/** Composer would run git in the directories of a `path` repository, so their packages are described to it instead. */
function packages_at(string $source, string $pattern): array
{
    $packages = [];
    foreach (glob("$source/$pattern/composer.json") as $manifest) {
        $dist = ['type' => 'path', 'url' => substr(dirname($manifest), strlen("$source/"))];
        $packages[] = ['dist' => $dist] + essentials(load($manifest)) + ['version' => 'dev-main'];
    }
    return $packages;
}

function resolve(string $copy, string $source, array $settings): bool
{
    $manifest = load("$copy/composer.json");
    $repositories = [];
    foreach ($manifest->repositories ?? [] as $it) {
        $type = $it->type ?? null;
        if ($type === 'composer' && is_url($it->url ?? null)) {
            $repositories[] = only($it, ['type', 'url', 'canonical', 'only', 'exclude']);
        } elseif ($type === 'package') {
            $packages = is_array($it->package) ? $it->package : [$it->package];
            $repositories[] = ['type' => $type, 'package' => array_map('essentials', $packages)];
        } elseif ($type === 'path') {
            $repositories[] = ['type' => 'package', 'package' => packages_at($source, $it->url)];
        } elseif ($type !== null) {
            report('note', "the $type repository of $source/composer.json is left out");
        }
    }
    save("$copy/resolve/composer.json", only($manifest, REQUIREMENTS) + [
        'repositories' => array_merge($repositories, $settings['repositories']),
        'config' => only($manifest->config ?? [], ['platform']) + $settings['config'],
    ]);
    $update = ['composer', 'update', '--no-install', '--no-plugins', '--no-scripts', '--no-audit', '--ignore-platform-req=ext-*'];
    return run("$copy/resolve", ...$update) && copy("$copy/resolve/composer.lock", "$copy/composer.lock");
}

/** How Composer tells that a lock file belongs to a manifest. */
function content_hash(string $file): string
{
    $manifest = json_decode(file_get_contents($file), true);
    $platform = only($manifest['config'] ?? [], ['platform']);
    $relevant = only($manifest, [...REQUIREMENTS, 'repositories', 'extra']) + ($platform ? ['config' => $platform] : []);
    ksort($relevant);
    return md5(json_encode($relevant));
}

function download(string $dir, array $packages, array $settings): bool
{
    $mirrors = fn ($it) => array_values(array_filter($it->dist->mirrors ?? [], fn ($mirror) => is_url($mirror->url ?? null)));
    $archive = fn ($it) => only($it->dist, ['type', 'url', 'reference', 'shasum']) + ['mirrors' => $mirrors($it)];
    $packages = array_map(fn ($it) => only($it, ['name', 'version']) + ['dist' => $archive($it)], $packages);
    save("$dir/composer.json", only($settings, ['config']));
    $lock = ['content-hash' => md5('[]'), 'minimum-stability' => 'dev', 'packages-dev' => []];
    save("$dir/composer.lock", ['packages' => array_values($packages)] + $lock);
    return run($dir, 'composer', 'install', '--download-only', '--no-plugins', '--no-scripts', '--no-progress');
}

function fetch(string $copy, string $source): void
{
    $mirror = getenv('MIRROR');
    $settings = [
        'repositories' => $mirror ? [['type' => 'composer', 'url' => $mirror], ['packagist.org' => false]] : [],
        'config' => [
            'secure-http' => strpos($mirror, 'http:') !== 0,
            'cache-files-maxsize' => '100GiB',
            // A version with a known flaw may be the very one to test.
            'audit' => ['block-insecure' => false],
        ],
    ];
    if (!is_file("$copy/composer.lock")) {
        if (!resolve($copy, $source, $settings)) {
            report('missing', "the versions that $source/composer.json asks for could not be resolved");
            return;
        }
        $resolved = load("$copy/composer.lock");
        $resolved->{'content-hash'} = content_hash("$copy/composer.json");
        save('downloads/' . basename($copy) . '.lock', $resolved);
    }
    $lock = load("$copy/composer.lock");
    $has_archive = fn ($it) => in_array($it->dist->type ?? null, ARCHIVES, true) && is_url($it->dist->url ?? null);
    $packages = array_filter(array_merge($lock->packages ?? [], $lock->{'packages-dev'} ?? []), $has_archive);
    // Composer stops at the first failure.
    if ($packages && !download("$copy/download", $packages, $settings)) {
        foreach (array_filter($packages, fn ($it) => !is_downloaded($it)) as $package) {
            download("$copy/download", [$package], $settings);
        }
    }
}

function is_own(object $package): bool
{
    return ($package->dist->type ?? null) === 'path';
}

function is_downloaded(object $package): bool
{
    return (bool) glob(getenv('COMPOSER_CACHE_DIR') . '/files/' . strtolower($package->name) . '/*');
}

/** Takes what could not be fetched out of the throwaway copy of the project, so that the rest can be installed. */
function leave_out_missing(object $manifest, object $lock): bool
{
    $missing = [];
    $is_missing = fn ($it) => ($it->type ?? '') !== 'metapackage' && !is_own($it) && !is_downloaded($it);
    foreach (['packages', 'packages-dev'] as $list) {
        $absent = array_filter($lock->$list ?? [], $is_missing);
        $lock->$list = array_values(array_diff_key($lock->$list ?? [], $absent));
        $missing = array_merge($missing, $absent);
    }
    foreach ($missing as $it) {
        $cause = isset($it->dist) ? 'could not be fetched' : 'has no archive, and sources are not fetched';
        report('missing', "$it->name $it->version $cause");
        foreach (array_merge([$manifest], $lock->packages, $lock->{'packages-dev'}) as $user) {
            foreach (array_filter(only($user, ['require', 'require-dev']), 'is_object') as $requirements) {
                unset($requirements->{$it->name});
            }
        }
    }
    return (bool) $missing;
}

/** Keeps a file or directory of the target, to be shown there in later launches. */
function keep(string $path): void
{
    $place = 'tree' . substr(dirname($path), strlen('/src'));
    is_dir($place) || mkdir($place, 0777, true);
    run('.', 'cp', '-a', $path, $place);
}

function install(string $copy, string $source): void
{
    $resolved = getenv('DOWNLOADS') . '/' . basename($copy) . '.lock';
    if (is_file($resolved)) {
        copy($resolved, "$copy/composer.lock");
        copy($resolved, "$source/composer.lock");
        keep("$source/composer.lock");
    } elseif (!is_file("$copy/composer.lock")) {
        return;
    }
    [$manifest, $lock] = [load("$copy/composer.json"), load("$copy/composer.lock")];
    if (leave_out_missing($manifest, $lock)) {
        save("$source/composer.json", $manifest);
        save("$source/composer.lock", $lock);
    }
    $install = ['composer', 'install', '--prefer-dist', '--no-scripts', '--no-progress'];
    if (!run($source, 'composer', 'check-platform-reqs', '--lock', '--no-plugins', '--no-scripts', '--quiet')) {
        report('note', "PHP here lacks something that $source/composer.json asks for; `composer check-platform-reqs` lists it");
        $install[] = '--ignore-platform-reqs';
    }
    if (!run($source, ...$install)) {
        if (!run($source, ...$install, ...['--no-plugins'])) {
            report('missing', "the packages of $source/composer.json could not be installed");
            return;
        }
        report('note', "the packages of $source/composer.json could be installed only without plugins");
    }
    // A plugin may put packages anywhere in the project.
    $records = "$source/" . ($manifest->config->{'vendor-dir'} ?? 'vendor') . '/composer';
    foreach (load("$records/installed.json")->packages as $it) {
        $place = isset($it->{'install-path'}) && !is_own($it) ? realpath("$records/{$it->{'install-path'}}") : false;
        if ($place && strpos($place, '/src/') === 0 && strpos($place, realpath("$records/..") . '/') !== 0) {
            keep($place);
        }
    }
}

foreach (json_decode(file_get_contents('projects')) as $number => $source) {
    $argv[1](__DIR__ . "/$number", $source);
}
