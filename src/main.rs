fn main() -> std::process::ExitCode {
    auditdeck::main()
}
