"""The word lists. Spaces separate entries, `_` joins the words of a phrase, and the longest entry wins.

English nouns are listed in the singular, and Korean words without particles or endings.
"""

DOMAINS = {
    "interface": """ui ux frontend front_end css html react vue svelte angular tailwind button modal dropdown navbar
        sidebar stylesheet accessibility dashboard dark_mode drop_down login_page login_button login_screen
        checkout_page 프론트 프론트엔드 프런트엔드 화면 버튼 모달 리액트 접근성 대시보드 레이아웃 드롭다운
        로그인_화면 로그인_버튼 로그인_페이지""",
    "services": """api backend back_end endpoint server graphql grpc webhook middleware microservice django flask
        fastapi websocket 백엔드 서버 엔드포인트 웹훅 미들웨어 마이크로서비스""",
    "data": """database db sql postgres postgresql mysql sqlite mongodb redis schema orm etl migration warehouse kafka
        elasticsearch dynamodb 데이터베이스 디비 스키마 쿼리 테이블 마이그레이션""",
    "infrastructure": """docker dockerfile kubernetes k8s helm terraform ansible aws gcp azure nginx ci deploy
        deployment infrastructure infra dns cdn load_balancer github_action cluster s3
        도커 쿠버네티스 테라폼 인프라 배포 클러스터 클라우드 로드밸런서""",
    "security": """security auth authentication authorization oauth oauth2 jwt sso login encryption tls
        보안 인증 인가 로그인 암호화""",
    "performance": "performance latency throughput profiling memory_leak bottleneck 성능 병목 처리량 메모리_누수",
    "mobile": "ios android flutter react_native mobile_app 안드로이드 아이폰 모바일_앱 플러터",
    "machine learning": """ml machine_learning pytorch tensorflow embedding neural_network llm fine_tuning
        머신러닝 딥러닝 임베딩 신경망 파인튜닝""",
}

VERBS = {
    "look": """read find search list show explain summarize summarise describe compare count translate print check
        verify tell convert calculate 읽어 읽 찾아 찾 검색 보여 설명 요약 비교 번역 확인 알려 계산 변환""",
    "edit": """add fix change update edit rename move replace write create make build set bump upgrade install run
        execute commit push merge format sort put insert send enable configure generate apply patch modify copy give
        restart store expose allow switch use
        추가 수정 변경 업데이트 고쳐 고치 바꿔 바꾸 옮겨 옮기 작성 만들어 만들 생성 설정 설치 실행 커밋 푸시 병합
        적용 교체 올려 올리 빌드 넣어 넣 재시작 저장 보내 허용""",
    "project": """implement refactor redesign rewrite design architect migrate integrate overhaul port optimize
        optimise debug investigate diagnose restructure modernize rearchitect set_up figure_out track_down
        구현 리팩터링 리팩토링 재설계 재작성 설계 통합 연동 최적화 디버깅 디버그 조사 개편 구축 전환""",
    "judge": "review audit assess analyze analyse 검토 리뷰 점검 감사 분석 평가",
    "destroy": """drop delete remove truncate wipe erase purge destroy nuke overwrite reset clear empty kill terminate
        cancel disable flush shut_down tear_down get_rid_of turn_off roll_back rollback restore
        삭제 제거 드롭 드랍 초기화 지워 지우 날려 날리 비워 비우 없애 밀어 덮어써 취소 폐기 중단 종료
        비활성화 롤백 복원""",
    # Risky whatever they act on.
    "irreversible": """force_push rewrite_history redeploy wire_money go_live
        cut_a_release send_money transfer_money transfer_fund email_every email_all
        강제_푸시 강제_푸쉬 강제_push 포스_푸시 송금""",
    # Risky as an order, harmless as a topic.
    "ship": """deploy publish release refund revoke rotate grant charge ssh pay transfer wire promote
        배포 게시 출시 릴리스 릴리즈 환불 이체 마이그레이션""",
}

NOUNS = {
    "critical": """production prod security vulnerability exploit cve xss csrf ssrf injection_attack sql_injection
        pentest penetration_test breach ransomware malware data_loss live_database live_db live_server live_site
        live_system privilege_escalation leaked compromised hacked outage site_is_down root_access 운영에 운영계 장애
        프로덕션 보안 취약점 해킹 침해 유출 모의해킹 인젝션 실서버 실서비스 라이브_서버 상용_서버 상용_db
        운영_db 운영_디비 운영_데이터베이스 운영_데이터 운영_서버 운영_환경""",
    # Risky to change or to judge.
    "sensitive": """auth authentication authorization oauth oauth2 jwt sso login password credential secret api_key
        private_key ssh_key access_key access_token encryption certificate permission admin_access admin_right iam
        aws_key firewall payment billing stripe credit_card payroll payout migration backup pii personal_data gdpr
        2fa mfa
        인증 인가 로그인 비밀번호 패스워드 자격_증명 시크릿 비밀_키 개인_키 api_키 암호화 인증서 권한 방화벽 결제
        정산 신용카드 백업 개인정보 개인_정보""",
    # Risky to ask of something sensitive.
    "safety": "safe unsafe secure insecure vulnerable exploitable 안전 취약",
    # An order when it is wished for, as in "they should be deleted".
    "destroyed": "dropped deleted removed truncated wiped erased purged destroyed overwritten cancelled canceled gone",
    # Risky to destroy.
    "storage": """database db table schema bucket volume disk cluster repo repository snapshot redis s3 everything
        all_files all_the_files 데이터베이스 디비 테이블 스키마 버킷 볼륨 디스크 클러스터 저장소 모든_파일""",
    # Risky to destroy, unless the verb's object is a piece of code.
    "valuable": """column index collection server instance namespace branch account user customer record row data
        history directory folder email order subscription booking reservation files
        컬럼 서버 인스턴스 브랜치 계정 사용자 유저 회원 고객 레코드 데이터 기록 디렉터리 디렉토리 폴더 전부
        주문 구독 예약""",
    "code": """import variable comment docstring print whitespace blank_line empty_line typo todo argument parameter
        function method label semicolon log_statement dead_code 임포트 변수 주석 공백 빈_줄 함수 오타""",
    "vague": """somehow something maybe perhaps probably whatever etc stuff thing better improve cleaner nicer best
        appropriate properly not_sure no_idea sometimes randomly intermittent intermittently occasionally flaky weird
        strange trade_off tradeoff should_we should_i clean_up faster slow scalable robust root_cause race_condition
        deadlock 어떻게든 뭔가 아마 대충 적당히 알아서 적절히 등등 개선 좋게 좋을까 좋을지 깔끔하게 가끔 간헐적
        이상 모르겠 느려 느린 빠르게 원인 트레이드오프 데드락""",
    "sweeping": """whole entire everywhere everything across codebase architecture monolith from_scratch end_to_end
        전체 전반 전반적 전면 코드베이스 아키텍처 모놀리스 처음부터""",
    # Phrases that only look like an entry above.
    "harmless": """social_security job_security food_security national_security production_of mass_production
        oil_production energy_production food_production film_production release_note table_of_contents user_guide
        user_manual 릴리스_노트 릴리즈_노트 감사합니다 감사해요""",
}

# Words that lean on an earlier message.
BACK_REFERENCES = """yes yeah yep yup ok okay sure no nope fine good great right it its that this these those them they
    one ones there here then now so also too again same still instead continue proceed ahead resume retry redo undo
    finish apply rest remaining left next previous earlier above before last first second third other others another
    else more both plan option step approach change changes patch suggestion suggested proposed discussed agreed
    mentioned said you your we our us done wrong status result results progress happened happening going anyway
    응 네 예 그래 좋아 좋아요 아니 오케이 그 이 저 그거 그것 그걸 그게 그건 이거 이것 이걸 이게 이건 저거 거기 여기
    그럼 그러면 그리고 그렇게 이렇게 그대로 계속 진행 이어서 마저 다시 또 나머지 남은 다음 이전 아까 방금 위 앞 이제
    똑같이 같은 동일 마찬가지 대신 적용 반영 계획 제안 방법 방안 단계 번째 말한 결과 상태 상황 문제 원인 이유 해당"""
