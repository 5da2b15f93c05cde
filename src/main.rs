fn main() -> std::process::ExitCode {
    sbx::main()
}
